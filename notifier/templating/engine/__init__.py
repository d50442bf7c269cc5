"""Runs template sources in Jinja2's sandbox, on JSON values, within a budget."""

"""Notification types and their templates: storing, checking and rendering them."""

"""Campaigns: one message to a chosen audience, run and stopped by marketing."""

"""Estimates, previews and guards: what a campaign will do, and whether it may."""

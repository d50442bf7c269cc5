"""Notices that the database has been restored from a backup, and makes it safe to use again."""

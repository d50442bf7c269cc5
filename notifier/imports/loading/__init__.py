"""Saves rows as people, in batches."""

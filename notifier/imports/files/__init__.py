"""Reads a file as rows. It knows nothing of what the rows mean."""

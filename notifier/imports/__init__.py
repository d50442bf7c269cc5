"""Loads files of people, of any size."""

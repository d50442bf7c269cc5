"""The routes under /matches."""

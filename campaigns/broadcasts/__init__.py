"""Broadcasts: an ordinary type, sent at once to topics, a list or a match's entrants."""

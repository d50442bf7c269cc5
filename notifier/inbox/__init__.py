"""Each person's in-app inbox: its tables, and its items as JSON."""

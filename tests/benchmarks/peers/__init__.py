"""Other ways to do the same work. Each runs as a program of its own, and gets both cores."""

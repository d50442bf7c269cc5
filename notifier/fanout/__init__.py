"""Sends one notification to a whole audience, in chunks that can be paced, paused and resumed."""

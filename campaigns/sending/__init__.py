"""How a campaign goes out: its waves, pace, retries and progress."""

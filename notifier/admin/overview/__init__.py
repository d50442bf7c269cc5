"""The overview: how much was sent, whether it arrived, what it cost, and who is leaving."""

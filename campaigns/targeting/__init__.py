"""Works out who is in a campaign's audience."""

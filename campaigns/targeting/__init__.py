"""Who is in a campaign's audience."""

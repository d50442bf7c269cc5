"""What people and the tick do to a campaign. Each step holds the campaign's lock."""

"""Changes to campaigns, by people and by the tick. Each step holds the campaign's lock."""

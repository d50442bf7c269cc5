"""On-call's pages: is everything flowing, and the levers for when it is not."""

"""Topics, and the people who follow them."""

"""A campaign's results: what each group of its people did, and what follows from it."""

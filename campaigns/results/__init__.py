"""Whether a campaign worked: what each group of its people did, and what follows from it."""

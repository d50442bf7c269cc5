"""Mixed traffic through a real stack, while a seeded schedule breaks things."""

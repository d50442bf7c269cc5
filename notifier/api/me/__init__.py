"""The routes under `/me`, which a person's own app calls with a user's token."""

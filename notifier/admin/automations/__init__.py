"""Marketing's pages for the types that users' events trigger."""

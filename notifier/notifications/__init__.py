"""A notification's life, from intake to its last record, apart from the sending itself."""

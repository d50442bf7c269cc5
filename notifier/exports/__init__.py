"""Gets deliveries out as files, a page at a time."""

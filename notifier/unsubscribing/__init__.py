"""The preference page, which a link in a message opens with no login."""

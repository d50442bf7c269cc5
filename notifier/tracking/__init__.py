"""What people do after a send: opens, clicks, and the events that callers report about them."""

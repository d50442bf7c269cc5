"""On-call's pages, which show whether messages are flowing and offer the controls."""

"""The REST API. A view parses, calls one plain function, and reports."""

"""Checks what comes in, and gives each value one spelling."""

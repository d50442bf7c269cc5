"""Gathers a person's notifications into one digest.

A digest is an ordinary notification, whose pending rows are due when it closes. An item is one
too, but has no rows and no deliveries: it ends as its digest does.

Whoever changes an item first locks its digest. A digest is stored before its items, so that is
also the order of their ids.
"""

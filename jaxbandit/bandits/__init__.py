"""Means and rewards together, as typed or as read from a table."""

from jaxbandit.custom.provenance import seal

seal(__name__)

"""What the arms pay. Only the engines see it."""

from jaxbandit.custom.provenance import seal

seal(__name__)

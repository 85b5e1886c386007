"""What a rule assumes of the rewards."""

from jaxbandit.custom.provenance import seal

seal(__name__)

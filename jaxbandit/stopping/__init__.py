"""When a sampling rule has seen enough."""

from jaxbandit.custom.provenance import seal

seal(__name__)

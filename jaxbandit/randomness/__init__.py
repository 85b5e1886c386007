"""Counter-based random bits, exact samplers and selection with fair ties."""

from jaxbandit.custom.provenance import seal

seal(__name__)

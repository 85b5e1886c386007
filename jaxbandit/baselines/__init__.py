"""The sequential rules whose sampling and stopping are one piece."""

from jaxbandit.custom.provenance import seal

seal(__name__)

"""The sampling rules. Each only chooses arms, and takes any stopping rule."""

from jaxbandit.custom.provenance import seal

seal(__name__)

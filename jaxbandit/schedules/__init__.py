"""The elimination schedules of Hassidim, Kupfer and Singer."""

from jaxbandit.custom.provenance import seal

seal(__name__)

"""For sequential rules."""

"""Runs a plan arm by arm, or on counts of exchangeable arms."""

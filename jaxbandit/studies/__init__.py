"""What can be asked of an algorithm on a problem. Each command has its study here."""

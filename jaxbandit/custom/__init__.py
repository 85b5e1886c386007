"""How users' own code comes in: parts, their options and files, and what was replaced in the package."""

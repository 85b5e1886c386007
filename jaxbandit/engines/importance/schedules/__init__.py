"""For schedules."""

"""Pure functions from events to turns. No Django, no clock."""

"""What went wrong in a turn, told from its record alone. No Django, and no model."""

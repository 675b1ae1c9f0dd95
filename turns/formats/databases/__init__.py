"""Reads the SQLite stores of ADK and A2A into the sessions and tasks that their exports hold."""

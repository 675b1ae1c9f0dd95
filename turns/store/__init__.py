"""Appends entries, derives the tables from them, and answers questions about both."""

"""Runs agents that live elsewhere, over A2A. `connection` is slow to import."""

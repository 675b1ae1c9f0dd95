"""Runs on from a step of a recorded turn, as a new turn in a new thread."""

"""Gathers what each part of the workspace shows."""

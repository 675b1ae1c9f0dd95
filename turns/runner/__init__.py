"""Runs agents. It builds none of its parts, and needs no Django."""

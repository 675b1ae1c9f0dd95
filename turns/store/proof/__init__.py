"""Checks that the record is unaltered, and that the tables follow from it."""

"""Writes and reads the audit trail."""

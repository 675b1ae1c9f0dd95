"""Runs the samples of eval runs as jobs."""

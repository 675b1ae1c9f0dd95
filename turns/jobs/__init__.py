"""Runs turns as jobs: claims one, and hands the runner its parts."""

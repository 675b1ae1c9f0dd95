"""The routes of the JSON API, one area to a module."""

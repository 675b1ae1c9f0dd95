"""The listeners of `serve`."""

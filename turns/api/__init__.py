"""The JSON API and the event socket, for programs with a token."""

"""Serves the agents over A2A. Only `views` and `tasks` can be imported without the slow SDK."""

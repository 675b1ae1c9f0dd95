"""Projects, the people and tokens that may use them, and signing in."""

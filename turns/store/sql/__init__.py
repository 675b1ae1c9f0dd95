"""Plain SQL, for where the ORM costs too much or cannot say it."""

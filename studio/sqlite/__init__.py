"""The embedded database's backend."""

"""Tells open sockets that a project has grown. Hints may be lost; cursors make up for them."""

"""Build the template context of a page from query results."""

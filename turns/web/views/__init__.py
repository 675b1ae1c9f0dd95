"""Views parse the request, ask for what a page shows, and render it."""

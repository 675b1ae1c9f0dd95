"""The API's OpenAPI description, and the page that is drawn from it."""

"""The pages, for people who have signed in."""

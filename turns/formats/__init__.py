"""One reader for each outside format. Readers know formats, and nothing about storage."""

"""The parts of `ingest --follow` that find what is new in a file, a store or a pipe."""

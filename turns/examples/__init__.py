"""Made-up records, for trying the studio."""

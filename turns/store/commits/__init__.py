"""From a file to sealed entries, and to the rows that follow from them."""

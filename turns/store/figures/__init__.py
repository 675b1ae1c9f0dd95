"""The sums behind charts and counts, kept at each commit."""

"""Erases turns, on request and by age, and cleans the files that held them."""

"""The search box: its language, its index, and where a query begins."""

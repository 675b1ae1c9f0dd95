"""What is signed, and how it is checked. None of it needs a server or a database."""

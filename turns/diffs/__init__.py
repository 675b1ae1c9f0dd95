"""What differs between two texts, two requests or two turns. Pure, and bounded in time."""

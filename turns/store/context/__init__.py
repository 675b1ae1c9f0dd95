"""What the model saw, how that changed, and how two turns differ."""

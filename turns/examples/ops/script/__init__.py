"""The scripted model: rules that stand in for a model while none is configured."""

"""OpenTelemetry traces: their encodings, and the conventions that agents write them in."""

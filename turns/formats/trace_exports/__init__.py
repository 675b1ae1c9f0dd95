"""Trace exports of other products, as the spans that their SDKs would send over OTLP."""

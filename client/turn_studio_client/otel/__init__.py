from turn_studio_client.otel.processor import StudioSpanProcessor

__all__ = ["StudioSpanProcessor"]

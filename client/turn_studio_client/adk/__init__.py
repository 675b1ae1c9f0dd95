from turn_studio_client.adk.plugin import StudioPlugin

__all__ = ["StudioPlugin"]

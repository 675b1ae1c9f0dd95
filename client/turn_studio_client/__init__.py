"""Sends an agent's turns to Turn Studio while they run.

`turn_studio_client.adk` has the ADK plugin and `turn_studio_client.otel` the span processor.
Neither is imported here, so that each needs only its own framework.
"""

from turn_studio_client.sender import Sender

__all__ = ["Sender"]

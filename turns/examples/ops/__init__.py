"""The reference agents: an operations desk for a made-up web shop."""

from turns.examples.ops.agents import APP

__all__ = ["APP"]

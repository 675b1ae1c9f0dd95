"""Liveness of live senders. It is not sealed, and no derived row depends on it."""

from django.db import models

from turns.models.fields import reference


class Heartbeat(models.Model):
    """When the sender of a running turn last proved to be alive without adding an event.

    A row only postpones the turn's `Silence` entry, and is deleted after `SILENCE_S`.
    """

    id = models.CharField(max_length=32, primary_key=True, help_text="The root turn's id.")
    project = reference("accounts.Project")
    received = models.BigIntegerField()

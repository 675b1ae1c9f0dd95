"""What A2A needs beside the record."""

import msgspec
from django.db import models

from turns.models.fields import StructField, reference


class Endpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a card says of how to call its agent."""

    url: str
    version: str
    streams: bool
    tenant: str = ""
    description: str = ""

    @property
    def address(self) -> str:
        """To show. A query could hold a key."""
        return self.url.partition("?")[0]


class ServedTask(models.Model):
    """A root turn that a token started over A2A. All else about the task is read from the turn."""

    turn = reference("Turn")
    token = reference("accounts.Token")
    agent = models.CharField(max_length=64)
    context = models.CharField(max_length=200, help_text="The caller's own, or the thread's id.")
    message = models.CharField(max_length=200, help_text="The id that the caller gave it.")
    fingerprint = models.CharField(max_length=64, unique=True, help_text="Tells a repeat.")

    class Meta:
        indexes = [
            models.Index(fields=["turn"], name="task_by_turn"),
            models.Index(fields=["token", "context"], name="task_by_context"),
        ]


class RemoteAgent(models.Model):
    """An agent elsewhere that a project's admin has registered."""

    project = reference("accounts.Project")
    name = models.CharField(max_length=64)
    endpoint = StructField(Endpoint)
    token = models.BinaryField(null=True, help_text="Encrypted.")
    safe_to_evaluate = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_remote_each")]


class RemoteCancel(models.Model):
    """A remote agent's task whose turn has ended here."""

    project = reference("accounts.Project")
    turn = models.CharField(max_length=32, db_index=True)
    agent = models.CharField(max_length=64)
    task = models.TextField()
    due = models.DateTimeField(db_index=True, help_text="Of the next attempt, or of its deletion.")
    is_done = models.BooleanField(default=False)
    attempts = models.IntegerField(default=0)

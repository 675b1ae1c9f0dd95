"""What the runner needs beside the record. Values that it has not masked are encrypted."""

from django.db import models

from turns.models.fields import reference


class ThreadWork(models.Model):
    """A thread that was started here, with what its settled turns have left."""

    session = models.CharField(max_length=32, primary_key=True)
    project = reference("accounts.Project")
    app = models.CharField(max_length=200)
    user = models.CharField(max_length=200, help_text="Who started it.")
    past = models.BinaryField()
    is_sample = models.BooleanField(default=False, help_text="Only its eval run adds turns to it.")


class Job(models.Model):
    """A root turn that was started here and has not settled. The queue only hints at these rows."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"

    project = reference("accounts.Project")
    thread = models.ForeignKey(ThreadWork, models.PROTECT, related_name="jobs")
    turn = models.CharField(max_length=32, unique=True)
    invocation = models.CharField(max_length=32)
    agent = models.CharField(max_length=64)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    claim = models.CharField(
        max_length=32, default="", help_text="Held by the worker that runs it."
    )
    due = models.DateTimeField(help_text="When its lease ends, or it is put on the queue again.")
    crashes = models.IntegerField(default=0, help_text="Of workers, since it last got further.")
    calls = models.IntegerField(default=0, help_text="While it waits, those that need a person.")
    work = models.BinaryField()


class ShelfItem(models.Model):
    """One value in a list that a project's tools keep."""

    project = reference("accounts.Project")
    turn = models.CharField(max_length=32, db_index=True, help_text="It is erased with this turn.")
    name = models.CharField(max_length=200)
    value = models.TextField(help_text="JSON, with credentials masked.")

    class Meta:
        indexes = [models.Index(fields=["project", "name", "id"], name="shelf_by_name")]

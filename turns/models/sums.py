"""Sums by time, from which the overview and the causes are read without reading turns."""

from django.db import models

from turns.diagnosis.measures import Measures
from turns.models.fields import CompressedField, StructField, reference


class Share(models.Model):
    """What one root turn has put into the sums, so that exactly this can be taken out."""

    pk = models.CompositePrimaryKey("root", "project")
    project = reference("accounts.Project")
    root = reference("Turn")
    start = models.BigIntegerField(null=True, help_text="Of its minute. Null if it does not count.")
    outcome = models.CharField(max_length=16)
    turns = models.IntegerField(help_text="This and the next two are its part of the `Total`.")
    steps = models.IntegerField()
    tool_calls = models.IntegerField()
    series = CompressedField(dict[str, Measures])

    class Meta:
        indexes = [models.Index(fields=["project", "start"], name="share_by_start")]


class Tally(models.Model):
    """The sum of the shares in one bucket of time, for all turns or for those with some name."""

    id = models.CharField(max_length=260, primary_key=True, help_text="Made of the next five.")
    project = reference("accounts.Project")
    by = models.CharField(max_length=8)
    name = models.CharField(max_length=200)
    width = models.IntegerField(help_text="In seconds.")
    start = models.BigIntegerField(help_text="In seconds since 1970.")
    turns = models.BigIntegerField(help_text="This and the next repeat measures, to rank by.")
    errors = models.BigIntegerField()
    measures = StructField(Measures)

    class Meta:
        indexes = [
            models.Index(fields=["project", "by", "width", "start", "name"], name="tally_by_start")
        ]

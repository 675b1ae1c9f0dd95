"""The audit trail, as derived from the entries that hold acts."""

from django.db import models

from turns.models.fields import StructField, reference
from turns.record import acts


class Act(models.Model):
    pk = models.CompositePrimaryKey("project", "number")
    project = reference("accounts.Project")
    number = models.BigIntegerField(help_text="That of its entry.")
    time = models.BigIntegerField()
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=32)
    root = reference("Turn", null=True)
    topic = models.CharField(max_length=200, null=True)
    record = StructField(acts.Act)

    class Meta:
        indexes = [
            *(
                models.Index(
                    fields=["project", *by, "time", "number"],
                    name="_".join(["act_by", *by, "time"]),
                )
                for by in ([], ["actor"], ["action"])
            ),
            models.Index(fields=["project", "action", "number"], name="act_by_action"),
            models.Index(fields=["root", "number"], name="act_by_root"),
            models.Index(
                fields=["project", "topic", "action", "number"],
                name="act_by_topic",
                condition=models.Q(topic__isnull=False),
            ),
        ]

"""What the rules saw in each root turn and its children.

A row with no kind is a failure that no rule explains. Only the causes show it.
"""

from django.db import models

from turns.diagnosis import findings
from turns.models.fields import StructField, reference


class Finding(models.Model):
    pk = models.CompositePrimaryKey("root", "number")
    project = reference("accounts.Project")
    root = reference("Turn")
    number = models.IntegerField(help_text="From 0, the most telling first.")
    turn = reference("Turn")
    time = models.BigIntegerField(help_text="That of its root turn.")
    kind = models.CharField(max_length=32)
    cause = models.CharField(max_length=16, help_text="Its fingerprint.")
    record = StructField(findings.Symptom)

    class Meta:
        indexes = [
            models.Index(fields=["project", "kind", "time", "root"], name="finding_by_kind"),
            models.Index(fields=["project", "cause", "time", "root"], name="finding_by_cause"),
        ]

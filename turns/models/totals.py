"""How many rows a project has, so that nothing needs to count them."""

from django.db import models


class Total(models.Model):
    """With no row, all are zero."""

    project = models.OneToOneField(
        "accounts.Project", models.DO_NOTHING, primary_key=True, db_constraint=False
    )
    threads = models.BigIntegerField()
    turns = models.BigIntegerField(help_text="Child turns and eval samples included.")
    steps = models.BigIntegerField()
    tool_calls = models.BigIntegerField()

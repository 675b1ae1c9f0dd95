import django.db.models.deletion
from django.db import migrations, models

import turns.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("turns", "0002_heartbeat"),
    ]

    operations = [
        migrations.CreateModel(
            name="RootAlias",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("id", models.CharField(max_length=32)),
                ("group_id", models.CharField(max_length=32)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.project",
                    ),
                ),
                (
                    "root",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="turns.turn",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="eventgroup",
            name="votes",
            field=turns.models.fields.StructField(
                help_text="Of its entry, in the entry's first row.", null=True
            ),
        ),
        migrations.AddField(
            model_name="turn",
            name="group_id",
            field=models.CharField(
                help_text="Its entry group, if that has several root turns.",
                max_length=32,
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("group_id__isnull", False)),
                fields=["group_id", "time", "id"],
                name="turn_by_group",
            ),
        ),
        migrations.AddIndex(
            model_name="rootalias",
            index=models.Index(fields=["project", "group_id"], name="root_alias_by_group"),
        ),
    ]

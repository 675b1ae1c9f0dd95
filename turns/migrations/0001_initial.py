import django.db.models.deletion
from django.db import migrations, models

import turns.models.fields
from turns.migrations import _search_index


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Chain",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="accounts.project",
                    ),
                ),
                ("seals", models.BigIntegerField(default=0)),
                ("digest", models.CharField(default="", max_length=64)),
                (
                    "key",
                    models.CharField(
                        help_text="Stops writers with another. Never trusted.", max_length=64
                    ),
                ),
                (
                    "version",
                    models.IntegerField(
                        help_text="Of the oldest code that derived rows still stem from."
                    ),
                ),
                (
                    "prices",
                    models.CharField(
                        help_text="The release that their costs stem from.", max_length=64
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="accounts.project",
                    ),
                ),
                ("threads", models.BigIntegerField()),
                (
                    "turns",
                    models.BigIntegerField(help_text="Child turns and eval samples included."),
                ),
                ("steps", models.BigIntegerField()),
                ("tool_calls", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.CharField(max_length=200)),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("thread", "Thread"),
                            ("end user", "End User"),
                            ("retention", "Retention"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "ids",
                    turns.models.fields.StructField(
                        help_text="Of threads, and of records that are in none."
                    ),
                ),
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
            ],
        ),
        migrations.CreateModel(
            name="RemoteCancel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("turn", models.CharField(db_index=True, max_length=32)),
                ("agent", models.CharField(max_length=64)),
                ("task", models.TextField()),
                (
                    "due",
                    models.DateTimeField(
                        db_index=True, help_text="Of the next attempt, or of its deletion."
                    ),
                ),
                ("is_done", models.BooleanField(default=False)),
                ("attempts", models.IntegerField(default=0)),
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
            ],
        ),
        migrations.CreateModel(
            name="Text",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("data", models.BinaryField()),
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
            ],
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("app", models.CharField(max_length=200, null=True)),
                ("user", models.CharField(max_length=200, null=True)),
                ("session", models.CharField(max_length=200, null=True)),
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
            ],
        ),
        migrations.CreateModel(
            name="ThreadWork",
            fields=[
                ("session", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("app", models.CharField(max_length=200)),
                ("user", models.CharField(help_text="Who started it.", max_length=200)),
                ("past", models.BinaryField()),
                (
                    "is_sample",
                    models.BooleanField(
                        default=False, help_text="Only its eval run adds turns to it."
                    ),
                ),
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
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("turn", models.CharField(max_length=32, unique=True)),
                ("invocation", models.CharField(max_length=32)),
                ("agent", models.CharField(max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                (
                    "claim",
                    models.CharField(
                        default="", help_text="Held by the worker that runs it.", max_length=32
                    ),
                ),
                (
                    "due",
                    models.DateTimeField(
                        help_text="When its lease ends, or it is put on the queue again."
                    ),
                ),
                (
                    "crashes",
                    models.IntegerField(
                        default=0, help_text="Of workers, since it last got further."
                    ),
                ),
                (
                    "calls",
                    models.IntegerField(
                        default=0, help_text="While it waits, those that need a person."
                    ),
                ),
                ("work", models.BinaryField()),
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
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="turns.threadwork",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("position", models.IntegerField()),
                ("is_root", models.BooleanField()),
                ("is_sample", models.BooleanField(default=False, help_text="Of an eval run.")),
                (
                    "is_odd",
                    models.BooleanField(
                        default=False, help_text="Of a child. See diagnosis.plain."
                    ),
                ),
                ("outcome", models.CharField(max_length=16)),
                ("agent", models.CharField(max_length=200, null=True)),
                ("request", models.TextField(help_text="A preview of the input.")),
                ("record", turns.models.fields.CompressedField()),
                (
                    "version",
                    models.IntegerField(help_text="Of the code that derived this turn's rows."),
                ),
                (
                    "time",
                    models.BigIntegerField(
                        help_text="Its start, or else when it first arrived.", null=True
                    ),
                ),
                (
                    "updated",
                    models.BigIntegerField(help_text="When its last entry arrived.", null=True),
                ),
                ("app", models.CharField(max_length=200, null=True)),
                ("user", models.CharField(max_length=200, null=True)),
                ("session", models.CharField(max_length=200, null=True)),
                ("invocation", models.CharField(max_length=200, null=True)),
                ("task", models.CharField(max_length=200, null=True)),
                ("trace", models.CharField(max_length=200, null=True)),
                ("events", models.IntegerField(null=True)),
                ("memory", turns.models.fields.StructField(null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="turns.turn",
                    ),
                ),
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
                (
                    "thread",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="turns",
                        to="turns.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.IntegerField()),
                ("step", models.IntegerField()),
                ("name", models.CharField(max_length=200, null=True)),
                ("status", models.CharField(max_length=16)),
                (
                    "claimed",
                    models.BigIntegerField(
                        help_text="When its sender says it was decided.", null=True
                    ),
                ),
                ("likeness", models.IntegerField(help_text="See diagnosis.plain.", null=True)),
                ("record", turns.models.fields.CompressedField()),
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
                (
                    "turn",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="tool_calls",
                        to="turns.turn",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "project",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "start",
                    models.BigIntegerField(
                        help_text="Of its minute. Null if it does not count.", null=True
                    ),
                ),
                ("outcome", models.CharField(max_length=16)),
                (
                    "turns",
                    models.IntegerField(
                        help_text="This and the next two are its part of the `Total`."
                    ),
                ),
                ("steps", models.IntegerField()),
                ("tool_calls", models.IntegerField()),
                ("series", turns.models.fields.CompressedField()),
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
        migrations.CreateModel(
            name="ServedTask",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=64)),
                (
                    "context",
                    models.CharField(
                        help_text="The caller's own, or the thread's id.", max_length=200
                    ),
                ),
                (
                    "message",
                    models.CharField(help_text="The id that the caller gave it.", max_length=200),
                ),
                (
                    "fingerprint",
                    models.CharField(help_text="Tells a repeat.", max_length=64, unique=True),
                ),
                (
                    "token",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.token",
                    ),
                ),
                (
                    "turn",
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
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "project",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "time",
                    models.BigIntegerField(
                        help_text="That of its root turn, by which lists are sorted."
                    ),
                ),
                ("state", models.CharField(max_length=16)),
                ("assignee", models.CharField(max_length=200, null=True)),
                (
                    "queued",
                    models.BooleanField(
                        help_text="By hand. With neither, filters decide.", null=True
                    ),
                ),
                ("comments", models.IntegerField()),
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
                        related_name="reviews",
                        to="turns.turn",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("words", models.TextField()),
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
        migrations.CreateModel(
            name="ModelStep",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.IntegerField()),
                ("number", models.IntegerField()),
                ("model", models.CharField(max_length=200, null=True)),
                ("record", turns.models.fields.CompressedField()),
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
                (
                    "turn",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="steps",
                        to="turns.turn",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "name",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "time",
                    models.BigIntegerField(
                        help_text="That of its root turn, by which lists are sorted."
                    ),
                ),
                ("name", models.CharField(max_length=200)),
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
                        related_name="labels",
                        to="turns.turn",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InboxItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "person",
                        "reason",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "time",
                    models.BigIntegerField(
                        help_text="That of its root turn, by which lists are sorted."
                    ),
                ),
                ("person", models.CharField(max_length=200)),
                ("reason", models.CharField(max_length=16)),
                ("number", models.BigIntegerField(help_text="That of the act that it stems from.")),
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
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "root",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField(help_text="From 0, the most telling first.")),
                ("time", models.BigIntegerField(help_text="That of its root turn.")),
                ("kind", models.CharField(max_length=32)),
                ("cause", models.CharField(help_text="Its fingerprint.", max_length=16)),
                ("record", turns.models.fields.StructField()),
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
                (
                    "turn",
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
        migrations.CreateModel(
            name="EventGroup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "number",
                    models.BigIntegerField(
                        help_text="Its first cursor, divided by the size of a group."
                    ),
                ),
                ("records", turns.models.fields.CompressedField()),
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
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "cursor",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "cursor",
                    models.BigIntegerField(
                        help_text="Its entry and its place there; see store.cursors."
                    ),
                ),
                (
                    "key",
                    models.BigIntegerField(help_text="A hash that the versions of one fact share."),
                ),
                ("source", models.CharField(max_length=16)),
                ("kind", models.CharField(max_length=16)),
                ("author", models.CharField(max_length=200, null=True)),
                ("position", models.IntegerField()),
                ("step", models.IntegerField()),
                (
                    "call",
                    models.IntegerField(
                        help_text="The position of the tool call that it ran in, or 0."
                    ),
                ),
                ("repeat", models.BooleanField(help_text="A better event tells of the same fact.")),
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
                (
                    "turn",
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
        migrations.CreateModel(
            name="Act",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.BigIntegerField(help_text="That of its entry.")),
                ("time", models.BigIntegerField()),
                ("actor", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=32)),
                ("topic", models.CharField(max_length=200, null=True)),
                ("record", turns.models.fields.StructField()),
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
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="turns.turn",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ChildTurn",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("turns.turn",),
        ),
        migrations.CreateModel(
            name="RootTurn",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("turns.turn",),
        ),
        migrations.CreateModel(
            name="Alias",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "key",
                        "target",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("key", models.CharField(max_length=200)),
                ("target", models.CharField(max_length=32)),
                ("scope", turns.models.fields.StructField()),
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
            ],
            options={
                "indexes": [models.Index(fields=["target"], name="alias_by_target")],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "number",
                    models.BigIntegerField(
                        help_text="Its seal and its place there; see store.cursors."
                    ),
                ),
                (
                    "previous",
                    models.BigIntegerField(
                        help_text="The entry before it with the same turn, or 0."
                    ),
                ),
                ("received", models.BigIntegerField()),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("here", "written by the studio"),
                            ("live", "live from its sender"),
                            ("replay", "a copy of a live entry"),
                            ("snapshot", "a snapshot"),
                        ],
                        max_length=16,
                    ),
                ),
                ("format", models.CharField(max_length=32)),
                (
                    "name",
                    models.CharField(help_text="The file, and the place in it.", max_length=200),
                ),
                (
                    "turn",
                    models.CharField(
                        help_text="The id that its turn had at the time.", max_length=32
                    ),
                ),
                ("fingerprint", models.CharField(max_length=32)),
                ("salt", models.CharField(max_length=32)),
                ("payload", models.BinaryField()),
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
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "fingerprint"], name="entry_by_fingerprint"),
                    models.Index(fields=["project", "turn", "number"], name="entry_by_turn"),
                ],
            },
        ),
        migrations.CreateModel(
            name="PendingSample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("set", models.CharField(max_length=64)),
                ("run", models.IntegerField()),
                (
                    "position",
                    models.IntegerField(
                        help_text="In its run, so that a short run passes a long one."
                    ),
                ),
                ("case", models.BigIntegerField(help_text="The number of the act that saved it.")),
                ("repeat", models.IntegerField()),
                ("agent", models.CharField(max_length=64)),
                ("caller", models.CharField(max_length=200)),
                (
                    "turn",
                    models.CharField(
                        default="", help_text="Its latest, once it has begun.", max_length=32
                    ),
                ),
                ("turns", models.JSONField(default=list)),
                (
                    "reserved",
                    models.DateTimeField(help_text="Until then, a command runs it.", null=True),
                ),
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
            ],
            options={
                "indexes": [
                    models.Index(fields=["turn", "position"], name="sample_by_turn"),
                    models.Index(fields=["project", "set", "run"], name="sample_by_run"),
                ],
            },
        ),
        migrations.CreateModel(
            name="RemoteAgent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("endpoint", turns.models.fields.StructField()),
                ("token", models.BinaryField(help_text="Encrypted.", null=True)),
                ("safe_to_evaluate", models.BooleanField(default=False)),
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
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "name"), name="one_remote_each")
                ],
            },
        ),
        migrations.CreateModel(
            name="Seal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("time", models.BigIntegerField()),
                ("actor", models.CharField(max_length=200)),
                (
                    "entries",
                    models.TextField(
                        help_text="The entries' salted digests, a space between each two."
                    ),
                ),
                (
                    "previous",
                    models.CharField(help_text="The digest of the seal before it.", max_length=64),
                ),
                (
                    "former_key",
                    models.CharField(help_text="If its own key takes over here.", max_length=64),
                ),
                ("digest", models.CharField(max_length=64)),
                ("signature", models.CharField(max_length=128)),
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
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("former_key__gt", "")),
                        fields=["project", "former_key"],
                        name="seal_by_former_key",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ShelfItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "turn",
                    models.CharField(
                        db_index=True, help_text="It is erased with this turn.", max_length=32
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("value", models.TextField(help_text="JSON, with credentials masked.")),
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
            ],
            options={
                "indexes": [models.Index(fields=["project", "name", "id"], name="shelf_by_name")],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="Made of the next five.",
                        max_length=260,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("by", models.CharField(max_length=8)),
                ("name", models.CharField(max_length=200)),
                ("width", models.IntegerField(help_text="In seconds.")),
                ("start", models.BigIntegerField(help_text="In seconds since 1970.")),
                (
                    "turns",
                    models.BigIntegerField(
                        help_text="This and the next repeat measures, to rank by."
                    ),
                ),
                ("errors", models.BigIntegerField()),
                ("measures", turns.models.fields.StructField()),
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
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["project", "by", "width", "start", "name"], name="tally_by_start"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TextUse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "digest",
                        "turn",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                (
                    "turn",
                    models.CharField(
                        help_text="The id that the turn had at the time.", max_length=32
                    ),
                ),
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
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "turn", "digest"], name="text_use_by_turn")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["project"], name="thread_by_project"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["root", "position"], name="turn_by_root"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_odd", True)),
                fields=["root", "id"],
                name="odd_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["project", "agent"], name="turn_by_agent"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(
                    ("position", 0),
                    models.Q(("is_root", False), ("is_sample", True), _connector="OR"),
                ),
                fields=["project", "time", "id"],
                name="unlisted_by_time",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("thread__isnull", False)),
                fields=["thread", "time", "id", "is_root"],
                name="turn_by_thread",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_root", True), ("is_sample", False)),
                fields=["project", "time", "id"],
                name="turn_by_time",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_root", True), ("is_sample", False)),
                fields=["project", "outcome", "time", "id"],
                name="turn_by_outcome_time",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_root", True), ("is_sample", False)),
                fields=["project", "agent", "time", "id"],
                name="turn_by_agent_time",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_root", True), ("is_sample", False)),
                fields=["project", "app", "time", "id"],
                name="turn_by_app_time",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_root", True), ("is_sample", False)),
                fields=["project", "user", "time", "id"],
                name="turn_by_user_time",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("session__isnull", False)),
                fields=["project", "session"],
                name="turn_by_session",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("invocation__isnull", False)),
                fields=["project", "invocation"],
                name="turn_by_invocation",
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("task__isnull", False)),
                fields=["project", "task"],
                name="turn_by_task",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["turn", "step"], name="call_by_turn"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["root", "likeness"], name="call_by_likeness"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                condition=models.Q(("claimed__isnull", False)),
                fields=["project", "claimed", "root", "position"],
                name="call_by_claim",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["project", "name", "root"], name="call_by_name"),
        ),
        migrations.AddIndex(
            model_name="share",
            index=models.Index(fields=["project", "start"], name="share_by_start"),
        ),
        migrations.AddIndex(
            model_name="servedtask",
            index=models.Index(fields=["turn"], name="task_by_turn"),
        ),
        migrations.AddIndex(
            model_name="servedtask",
            index=models.Index(fields=["token", "context"], name="task_by_context"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["project", "state", "time", "root"], name="review_by_state"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                fields=["project", "assignee", "time", "root"], name="review_by_assignee"
            ),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                fields=["project", "queued", "time", "root"], name="review_by_queued"
            ),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                fields=["project", "assignee", "state", "root"], name="review_of_assignee"
            ),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                fields=["project", "queued", "state", "time", "root"], name="review_in_queue"
            ),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(fields=["root"], name="passage_by_root"),
        ),
        migrations.AddIndex(
            model_name="modelstep",
            index=models.Index(fields=["turn", "number"], name="step_by_turn"),
        ),
        migrations.AddIndex(
            model_name="modelstep",
            index=models.Index(fields=["project", "model", "root"], name="step_by_model"),
        ),
        migrations.AddIndex(
            model_name="label",
            index=models.Index(fields=["project", "name", "time", "root"], name="label_by_name"),
        ),
        migrations.AddIndex(
            model_name="inboxitem",
            index=models.Index(
                fields=["project", "person", "reason", "number"], name="inbox_by_person"
            ),
        ),
        migrations.AddIndex(
            model_name="inboxitem",
            index=models.Index(
                fields=["project", "person", "reason", "time", "root"], name="inbox_by_time"
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["project", "kind", "time", "root"], name="finding_by_kind"),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                fields=["project", "cause", "time", "root"], name="finding_by_cause"
            ),
        ),
        migrations.AddIndex(
            model_name="eventgroup",
            index=models.Index(fields=["root"], name="event_group_by_root"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["root", "position"], name="event_by_position"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["root", "key"], name="event_by_key"),
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(fields=["project", "time", "number"], name="act_by_time"),
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(
                fields=["project", "actor", "time", "number"], name="act_by_actor_time"
            ),
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(
                fields=["project", "action", "time", "number"], name="act_by_action_time"
            ),
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(fields=["project", "action", "number"], name="act_by_action"),
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(fields=["root", "number"], name="act_by_root"),
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(
                condition=models.Q(("topic__isnull", False)),
                fields=["project", "topic", "action", "number"],
                name="act_by_topic",
            ),
        ),
        migrations.RunPython(_search_index.add),
    ]

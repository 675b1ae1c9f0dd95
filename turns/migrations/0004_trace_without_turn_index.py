from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("turns", "0003_root_turn_groups"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("is_root", False), ("position", 0), ("thread__isnull", True)),
                fields=["project", "time", "id"],
                name="trace_without_turn",
            ),
        ),
    ]

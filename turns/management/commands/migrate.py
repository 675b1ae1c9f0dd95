from typing import Any

from django.core.management.commands import migrate

from studio import schema
from turns.management.base import errors_in_one_line


class Command(migrate.Command):
    help = "Update a team's database after an upgrade."

    def execute(self, *args: Any, **options: Any) -> str | None:
        with errors_in_one_line(), schema.migrating():
            # Django's checks would import every view, and look at nothing that an admin can change.
            return super().execute(*args, **options | {"skip_checks": True})

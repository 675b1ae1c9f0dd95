"""Which of the files below a folder are records."""

import os
from pathlib import Path

from django.conf import settings

from turns.formats import registry
from turns.formats.databases.opening import SIDE_FILES

_ADK_STORE = Path(".adk/session.db")


def files_below(folder: Path) -> list[Path]:
    """All but hidden files and SQLite's side files, and also the store that `adk web` hides."""
    found: list[Path] = []
    if folder.name == _ADK_STORE.parent.name:
        found.append(folder / _ADK_STORE.name)
    else:
        for parent, folders, names in os.walk(folder):
            if _ADK_STORE.parent.name in folders:
                found.append(Path(parent, _ADK_STORE))
            folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
            sides = {name + suffix for name in names for suffix in SIDE_FILES}
            found += [Path(parent, name) for name in names if name[0] != "." and name not in sides]
    records = (path for path in found if not registry.is_auxiliary_file(path))
    # A directory's own files come first, so that a session is read before its sub-agents.
    return sorted(
        (path for path in records if path.is_file() and not _is_ours(path)),
        key=lambda path: (path.parent, path.name),
    )


def _is_ours(path: Path) -> bool:
    """Closing the studio's own database as a file would drop this process's locks on it."""
    own = Path(settings.DATABASES["default"]["NAME"])
    return path.name == own.name and path.resolve() == own.resolve()

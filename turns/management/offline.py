"""The arguments of `verify`, and its check of a bundle, which must not load the settings."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from studio.home import known_signing_key
from turns.proof import bundles, checkpoints, keys
from turns.proof.sealing import Altered
from turns.record import controls


def public_key(text: str) -> str:
    try:
        return keys.public_key(Path(text).read_text() if Path(text).is_file() else text)
    except (OSError, ValueError) as error:
        raise ArgumentTypeError(f"it is no key, nor a file with one: {error}") from None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", nargs="?", metavar="BUNDLE", help="check this file alone")
    parser.add_argument("--project", help="default: all of them")
    parser.add_argument(
        "--key", type=public_key, help="the public key to trust, or its file; default: the studio's"
    )
    parser.add_argument(
        "--checkpoint",
        type=_checkpoints,
        action="extend",
        default=[],
        metavar="FILE",
        help="also check that the chain still holds these checkpoints",
    )


def exit_if_bundle(arguments: list[str]) -> None:
    parser = ArgumentParser(prog="turn-studio verify", add_help=False)
    add_arguments(parser)
    asked, unknown = parser.parse_known_args(arguments)
    if not asked.bundle:
        return
    if unknown or asked.project or asked.checkpoint:
        parser.error("a bundle is checked with --key alone")
    own = known_signing_key()
    if not (key := asked.key or (own and keys.signing_key(own).public)):
        parser.error("give --key, which `turn-studio key` prints at the studio that you trust")
    try:
        record = bundles.check(Path(asked.bundle).read_bytes(), key)
    except OSError as error:
        sys.exit(f"{asked.bundle}: {error.strerror}")
    except Altered as error:
        sys.exit(controls.replaced(f"{asked.bundle}: {error}"))
    verdict = (
        f"{asked.bundle}: the report and {len(record.entries):,} entries of {record.subject}"
        f" in the project {record.project} are as the key {key} signed them."
    )
    print(controls.replaced(verdict))
    if record.erased:
        print(
            f"The studio states that it has erased entries: {', '.join(map(str, record.erased))}."
        )
    sys.exit(0)


def _checkpoints(name: str) -> list[checkpoints.Checkpoint]:
    try:
        return checkpoints.read(Path(name).read_bytes())
    except (OSError, ValueError) as error:
        raise ArgumentTypeError(f"{name}: {getattr(error, 'strerror', error)}") from None

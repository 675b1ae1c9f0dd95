"""A bundle: an HTML report, then the sealed entries behind it, then a signature over every byte.

The entries and the signature stand in a comment, so a browser shows the report alone.
"""

import base64
import hashlib
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from turns.proof import keys, sealing
from turns.proof.sealing import Altered
from turns.record import controls

VERSION = 1

_OPENING = b"\n<!-- turn-studio bundle %d\n" % VERSION
_ANY_OPENING = re.compile(rb"\n<!-- turn-studio bundle (\d{1,9})\n")
_ENDING = re.compile(rb"\nkey ([0-9a-f]{64})\nsignature ([0-9a-f]{128})\n-->\n")
_ENDING_BYTES = len(b"\nkey \nsignature \n-->\n") + 64 + 128
_ENTRIES_PER_SEAL = 1024  # an entry's number is its seal's times this, plus its place there


class Record(msgspec.Struct):
    project: str
    subject: str  # such as "turn ID"
    seals: list[dict[str, Any]]  # those of the entries, and those by which a key took over
    entries: list[dict[str, Any]]
    erased: list[int]  # its erasure names other things too, so it stays in the studio

    @classmethod
    def of(
        cls,
        project: str,
        subject: str,
        seals: Iterable[sealing.Row],
        entries: Iterable[tuple[sealing.Row, bytes]],
    ) -> Record:
        """From rows that have been checked, so that a gap in a turn is a sealed erasure's."""
        signed = (*sealing.SEAL_FIELDS, "digest", "signature")
        held: list[dict[str, Any]] = [
            {name: entry[name] for name in sealing.ENTRY_FIELDS}
            | {"payload": base64.b64encode(payload).decode()}
            for entry, payload in entries
        ]
        erased = {each["previous"] for each in held} - {each["number"] for each in held} - {0}
        sealed = [{name: seal[name] for name in signed} for seal in seals]
        return cls(project, subject, sealed, held, sorted(erased))


def write(report: str, record: Record, key: keys.SigningKey) -> bytes:
    # With no angle bracket in it, nothing in the record can end the comment.
    data = msgspec.json.encode(record).replace(b">", rb"\u003e").replace(b"<", rb"\u003c")
    return signed(controls.replaced(report).encode(), controls.escaped(data), key)


def signed(report: bytes, record: bytes, key: keys.SigningKey) -> bytes:
    body = report + _OPENING + record
    return body + f"\nkey {key.public}\nsignature {key.sign(_statement(body))}\n-->\n".encode()


def check(bundle: bytes, key: str) -> Record:
    """Returns what the bundle holds, or raises Altered."""
    if (named := _ANY_OPENING.findall(bundle)) and int(named[-1]) > VERSION:
        raise Altered("it says that a newer Turn Studio wrote it, so this one cannot check it")
    body, ending = bundle[:-_ENDING_BYTES], _ENDING.fullmatch(bundle[-_ENDING_BYTES:])
    if not ending:
        raise Altered("it does not end with a signature: it is no bundle, or has been changed")
    if ending[1].decode() != key:
        raise Altered(f"it names the key {ending[1].decode()}, and not {key}")
    if not keys.has_signed(key, _statement(body), ending[2].decode()):
        raise Altered("it has been changed since it was signed")
    try:
        record = msgspec.json.decode(body.rpartition(_OPENING)[2], type=Record)
        _check_record(record, key)
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise Altered("what the key has signed is not a studio's record") from None
    return record


def _statement(body: bytes) -> keys.Statement:
    return ["turn-studio bundle", hashlib.sha256(body).hexdigest()]


def _check_record(record: Record, key: str) -> None:
    trust = sealing.Trust(record.project, key, (s for s in record.seals if s["former_key"]))
    listed: dict[int, str] = {}
    for seal in record.seals:
        trust.check(seal)
        listed.update(enumerate(seal["entries"].split(), seal["number"] * _ENTRIES_PER_SEAL))
    links = sealing.Links(set(record.erased).__contains__)
    for entry in record.entries:
        digest = sealing.entry_digest(entry, base64.b64decode(entry["payload"]))
        if digest != listed.get(entry["number"]):
            raise Altered(f"{sealing.name_of(entry)} is not as it was sealed")
        links.check(entry)

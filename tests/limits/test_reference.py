"""The manual states each limit as the code has it."""

import re

from tests.docs.pages import ROOT
from turns.record import limits

MANUAL = (ROOT / "docs/reference.md").read_text()
ROWS = {
    "HEAD_BYTES": "A request's address and headers",
    "FILE_BODY_BYTES": "A body of records",
    "BODY_BYTES": "Any other body",
    "LARGE_BODY_BYTES": "A body that counts as large",
    "READING_BYTES": "Memory to read a body",
    "LARGE_READING_BYTES": "Memory to read a large",
    "FILE_BODIES_AT_ONCE": "Bodies of records or eval sets at work",
    "SMALL_BODIES_AT_ONCE": "Bodies of records under",
    "CALL_VALUES": "Values in",
    "FILES": "Files in one import",
    "REQUESTS_A_SECOND": "Requests from one address",
    "REQUESTS_AT_ONCE": "Requests under way",
    "HELD_BYTES": "Bodies held at once",
    "STRANGERS_BYTES": "Bodies held before",
    "SIGN_IN_BYTES": "A body that anybody",
    "SOCKETS": "Sockets",
    "SOCKET_MESSAGE_BYTES": "A message from a socket's client",
    "SOCKET_MESSAGES_WAITING": "A client's messages",
    "SOCKET_PARTS_AT_ONCE": "Parts that a page asks",
    "DOCUMENT_BYTES": "One JSON document",
    "PARTS": "Lines, arrays",
    "NESTING": "Nesting in a record",
    "EVENTS_PER_TURN": "Events in a root turn",
    "REFUSED_RECORDS": "Refused records",
}
UNITS = {"": 1, " KB": 2**10, " MB": 2**20}


def stated(row):
    ((number, unit),) = re.findall(rf"^\| {row}[^|]*\| ([\d,.]+)( [KM]B)?", MANUAL, re.MULTILINE)
    return float(number.replace(",", "")) * UNITS[unit]


def test_every_limit_has_one_row_with_its_value():
    in_code = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert f"one more for each {in_code.pop('BYTES_PER_PART')} bytes" in MANUAL
    assert f"counts {in_code.pop('DECODED_TIMES')} times" in MANUAL
    assert {name: stated(row) for name, row in ROWS.items()} | {"MB": 2**20} == in_code

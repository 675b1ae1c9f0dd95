"""A project's newest seal as one line of JSON, to be kept where the studio cannot change it."""

import msgspec


class Checkpoint(msgspec.Struct, frozen=True):
    project: str
    seal: int
    time: str
    digest: str
    signature: str  # the seal's own, so the studio cannot deny having had this chain
    key: str

    @property
    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def read(data: bytes) -> list[Checkpoint]:
    """Raises ValueError unless the data is one or more checkpoints."""
    try:
        found = msgspec.json.Decoder(Checkpoint).decode_lines(data)
    except msgspec.DecodeError as error:
        raise ValueError(f"it is not a file of checkpoints: {error}") from None
    if not found:
        raise ValueError("it holds no checkpoint")
    return found

"""The long values that contents refer to."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

import zstandard
from django.db.models import Exists, OuterRef

from turns.models import Text, TextUse
from turns.record.content import Content, short_digest
from turns.store.sql import bulk, fetch


def keep(project_id: int, texts_by_turn: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
    texts: dict[str, bytes] = {}
    uses: set[tuple[str, str]] = set()
    for turn, used in texts_by_turn:
        texts.update(used)
        uses.update((digest, turn) for digest in used)
    if not texts:
        return
    held = fetch.rows(Text, "digest", project=project_id, digest__among=texts)
    new = texts.keys() - {digest for (digest,) in held}
    compress = zstandard.ZstdCompressor().compress
    bulk.put(
        Text, [{"project_id": project_id, "digest": d, "data": compress(texts[d])} for d in new]
    )
    bulk.put(TextUse, [{"project_id": project_id, "digest": d, "turn": turn} for d, turn in uses])


def release(project_id: int, turn_ids: Collection[str]) -> None:
    """Forgets which texts these turns use, and deletes those that no other turn does."""
    uses = TextUse.objects.filter(project=project_id, turn__among=turn_ids)
    digests = set(uses.values_list("digest", flat=True))
    uses.delete()
    used = TextUse.objects.filter(project=project_id, digest=OuterRef("digest"))
    Text.objects.filter(~Exists(used), project=project_id, digest__among=digests).delete()


def true_digests(project_id: int, digests: Collection[str]) -> dict[str, str | None]:
    """For each of these that is held, the digest that its data has in fact."""
    rows = Text.objects.filter(project=project_id, digest__among=digests)
    return {digest: _digest_of(data) for digest, data in rows.values_list("digest", "data")}


def drop_altered(project_id: int, digests: Collection[str]) -> None:
    """So that `keep` writes them anew, though other turns use them too."""
    altered = [held for held, true in true_digests(project_id, digests).items() if held != true]
    Text.objects.filter(project=project_id, digest__among=altered).delete()


def load(project_id: int, digests: Iterable[str | None]) -> dict[str, bytes]:
    wanted = set(filter(None, digests))
    if not wanted:
        return {}
    rows = fetch.rows(Text, "digest data", project=project_id, digest__among=wanted)
    decompress = zstandard.ZstdDecompressor().decompress
    return {digest: decompress(data) for digest, data in rows}


def reader(
    project_id: int, contents: Iterable[Content], at_hand: Mapping[str, bytes]
) -> Callable[[Content], str]:
    """Gives the whole text of any of these contents, for one query at most."""
    missing = (c.digest for c in contents if c.kind != "file" and c.digest not in at_hand)
    return partial(whole_text, loaded={**at_hand, **load(project_id, missing)})


def whole_text(content: Content, loaded: Mapping[str, bytes]) -> str:
    return loaded[content.digest].decode() if content.digest else content.text


def _digest_of(data: bytes | memoryview) -> str | None:
    try:
        return short_digest(zstandard.decompress(data))
    except zstandard.ZstdError, TypeError:  # SQLite lets a column hold any type
        return None

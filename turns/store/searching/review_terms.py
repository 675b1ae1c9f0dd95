"""The terms of a search that find root turns by their review."""

from django.contrib.auth.models import User
from django.db.models import Q

from turns.models import Label, Review
from turns.record.reviews import REVIEWED, State
from turns.store.searching.matches import Timed, has_any

FIELDS = ("label", "assignee", "review")


def term(field: str, value: str) -> Timed | Q:
    if field == "label":
        return Timed(Label, "labels", {"name": value.lower()})
    if field == "assignee":
        named = User.objects.filter(username__iexact=value.removeprefix("@"))
        name = named.values_list("username", flat=True).first()
        return Timed(Review, "reviews", {"assignee": name or ""})
    if value == State.UNREVIEWED:
        return ~has_any(Review.objects.filter(state__in=(*REVIEWED, State.OUTDATED)))
    if value == "queued":
        return Timed(Review, "reviews", {"queued__in": [True]})  # a bare column uses no index
    return Timed(Review, "reviews", {"state": value})

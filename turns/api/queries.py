"""What many routes take: a body, a span of time, filters, and a place in a list."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from ninja import Field, Schema
from pydantic import ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from turns.record.outcomes import Outcome
from turns.review.changes import Invalid
from turns.store import listing
from turns.store.order import PageKey


class Body(Schema):
    model_config = {"extra": "forbid"}  # a misspelt name would otherwise do something else


class Between(Schema):
    since: datetime | None = Field(None, description="From this time on.")
    until: datetime | None = Field(None, description="Before this time.")

    @field_validator("since", "until")
    @classmethod
    def _in_order(cls, moment: datetime | None, info: ValidationInfo) -> datetime | None:
        moment = moment and moment.replace(tzinfo=moment.tzinfo or UTC)
        if moment and (since := info.data.get("since")) and moment <= since:
            raise PydanticCustomError("order", "it must be later than since")
        return moment


class FilterQuery(Between):
    outcome: str = Field(
        "", pattern=f"^({'|'.join(Outcome)}|)$", description=f"One of {', '.join(Outcome)}."
    )
    agent: str = Field("", description="An agent's name.")
    app: str = Field("", description="An app's name.")
    user: str = Field("", description="An end user's id.")
    q: str = Field("", description="A search: words, a source's id, or terms such as `tool:NAME`.")

    def filters(self) -> listing.Filters:
        named = self.outcome, self.agent, self.app, self.user
        return listing.Filters(*named, self.since, self.until, self.q)


class PageQuery(Schema):
    limit: int = Field(50, ge=1, le=1000, description="The most items on a page.")
    cursor: str = Field("", description="The `next` of the page before.")

    def after(self) -> PageKey | None:
        with reading_cursor():
            return PageKey.parse(self.cursor) if self.cursor else None


@contextmanager
def reading_cursor() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Invalid(f"cursor: {error}") from None

"""The tags and filters that pages of every kind use."""

from datetime import datetime
from functools import cache
from html import escape
from typing import Any

from django import template
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from studio import styles
from turns.record import phrases, summary
from turns.record.content import Content, Parts, one_line
from turns.record.events import Usage
from turns.record.outcomes import CallStatus, Outcome
from turns.record.turns import Turn, duration_of
from turns.store.cursors import entry_of_event
from turns.store.whole import moment
from turns.web import markup, unmistakable, wording

LOADED_ON_SIGHT_BYTES = 64 * 1024
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

register = template.Library()

for _function in (
    one_line,
    entry_of_event,
    summary.summary,
    summary.gist,
    summary.error_line,
    wording.budget,
    phrases.counted,
    wording.waits_for,
    wording.reason_with,
    wording.reason,
    wording.step_result,
):
    register.filter(_function)
register.filter("unmistakable", unmistakable.as_html)
register.simple_tag(summary.signature)
register.simple_tag(styles.address, name="stylesheet")

_MISSING = format_html('<span class="missing">{}</span>', wording.NOT_RECORDED)
_DASH = format_html(
    '<span class="missing" title="{0}"><span aria-hidden="true">–</span>'
    '<span class="unseen">{0}</span></span>',
    wording.NOT_RECORDED,
)


@register.simple_tag(takes_context=True)
def href(context: template.Context, name: str, *args: str, **query: Any) -> str:
    """A link within the workspace, which keeps the list as it is filtered."""
    asked = {key: value for key, value in ((context.get("kept") or {}) | query).items() if value}
    return reverse(name, args=args, query=asked)


@register.filter
def recorded(value: Any) -> Any:
    return value or _MISSING


@register.filter
def or_dash(value: Any) -> Any:
    return value or _DASH


@register.filter
def thousands(count: int) -> str:
    return f"{count:,}"


@register.filter
@cache
def outcome(value: Outcome) -> SafeString:
    sign, label, tone = wording.OUTCOMES[value]
    html = '<span class="outcome {}"><span aria-hidden="true">{}</span> {}</span>'
    return format_html(html, tone, sign, label)


@register.simple_tag
def standing(turn: Turn, queued: wording.Queued | None) -> SafeString:
    """The outcome, unless `running` would suggest that a model is at work."""
    if not queued:
        return outcome(turn.outcome)
    # A worker's claim adds nothing to the record, so no socket tells of it.
    polled = "data-polled" if queued is wording.Queued.FOR_WORKER else ""
    html = '<span class="outcome dim" {}><span aria-hidden="true">○</span> queued</span>'
    return format_html(html, polled)


@register.filter
def tone(value: Outcome) -> str:
    return wording.OUTCOMES[value][2]


@register.filter
@cache
def status(value: CallStatus) -> SafeString:
    sign, label, tone = wording.STATUSES[value]
    html = '<span class="sign {0}" role="img" aria-label="{1}" title="{1}">{2}</span>'
    return format_html(html, tone, label, sign)


@register.filter
def elapsed(timed: Any) -> str:
    """The time that a turn, step, attempt or call took, if both its ends are on record."""
    if isinstance(timed, Turn):
        return (
            "≥ " * timed.runs_past_last_seen + phrases.duration(timed.duration)
            if timed.duration
            else ""
        )
    return "" if (taken := duration_of(timed)) is None else phrases.duration(taken)


@register.filter
def tokens(usage: Usage, uncounted_steps: int = 0) -> str:
    if not usage:
        return ""
    counts = ("–" if count is None else f"{count:,}" for count in (usage.input, usage.output))
    return "≥ " * bool(uncounted_steps) + " → ".join(counts)


@register.filter
def cost(usage: Usage, uncounted_steps: int = 0) -> str:
    if usage.cost is None:
        return ""
    return "≥ " * bool(usage.unpriced or uncounted_steps) + wording.dollars(usage.cost)


@register.filter
def total_tokens(turn: Turn) -> str:
    usage = turn.total_usage
    total = (usage.input or 0) + (usage.output or 0)
    return f"{'≥ ' * bool(turn.total_uncounted_steps)}{total:,}" if usage else ""


@register.filter
def clock(nanoseconds: int | None, precise: str = "") -> str:
    """A time in the viewer's zone, with as much of the date as differs from today's."""
    if nanoseconds is None:
        return ""
    here = timezone.get_current_timezone()
    time, today = moment(nanoseconds).astimezone(here), timezone.localdate(timezone=here)
    shown = f"{time:%H:%M:%S}" + (f".{time.microsecond // 1000:03}" if precise else "")
    if time.date() != today and precise != "time":
        day = f"{time.day} {time:%b}" + (f" {time.year}" if time.year != today.year else "")
        shown = f"{day} {shown if precise else shown[:5]}"
    stamp = time.isoformat(timespec="milliseconds")
    return SafeString(f'<time datetime="{stamp}" title="{stamp}">{shown}</time>')


@register.simple_tag
def zone() -> str:
    offset = f"{datetime.now(timezone.get_current_timezone()):%z}"
    hours, minutes = int(offset[:3]), offset[3:5]
    if offset[1:] == "0000":
        return "UTC"
    return f"UTC{offset[0]}{abs(hours)}" + (f":{minutes}" if minutes != "00" else "")


@register.simple_tag(takes_context=True)
def bar(context: template.Context, kind: str, *spans: Any) -> str:
    """When something ran, within the turn. With only one end on record it is a mark."""
    first, length = context["window"]
    marks = []
    for span in (
        each for group in spans for each in (group if isinstance(group, list) else [group])
    ):
        start, end = _ends(span)
        if start and end and length:
            left = min(max((start - first) / length, 0), 0.988)
            width = min(max((end - start) / length, 0.012), 1 - left)
            failed = getattr(span, "error", None) or getattr(span, "status", "") == CallStatus.ERROR
            marks.append(
                f'<rect class="{"bad" if failed else escape(kind)}" x="{left:.2%}"'
                f' width="{width:.2%}" height="8" rx="2"/>'
            )
    if not marks:
        return SafeString("<span></span>")
    return SafeString(f'<svg class="bar" aria-hidden="true">{"".join(marks)}</svg>')


def _ends(span: Any) -> tuple[int | None, int | None]:
    if isinstance(span, Turn):
        return span.started or span.first_seen, span.last_seen
    return span.started or span.ended, span.ended or span.started


@register.simple_tag(takes_context=True)
def show(context: template.Context, parts: Parts | Content | None, prose: str = "plain") -> str:
    """Values in full. A long one that the page has not loaded is fetched when it is needed."""
    contents = (parts,) if isinstance(parts, Content) else parts or ()
    project, loaded = context["project"].name, context.get("loaded") or {}
    return SafeString("".join(_shown(content, prose, project, loaded) for content in contents))


def _shown(content: Content, prose: str, project: str, loaded: dict[str, bytes]) -> str:
    style = prose if content.kind == "text" else content.kind
    if content.kind == "file":
        return _file(content, project)
    if content.digest is None:
        return markup.rendered(content.text, style)
    if content.digest in loaded:
        inner = markup.rendered(loaded[content.digest].decode(), style)
        return format_html('<div class="value" data-value="{}">{}</div>', content.digest, inner)
    url = reverse("value", args=[project, content.digest], query={"as": style})
    return format_html(
        '<div class="value" data-value="{}"><div class="preview">{}… <button type="button" '
        'hx-get="{}" hx-trigger="click{}" hx-target="closest .value" '
        'hx-swap="innerHTML" hx-select="unset">Show {}</button></div></div>',
        content.digest,
        content.text,
        url,
        ", intersect once" if content.size <= LOADED_ON_SIGHT_BYTES else "",
        filesizeformat(content.size),
    )


def _file(content: Content, project: str) -> str:
    name, size = content.name or content.media_type or "file", filesizeformat(content.size)
    query = {"type": content.media_type or "", "name": (content.name or "")[:100]}
    url = reverse("file", args=[project, content.digest], query=query)
    link = format_html('<a href="{}" download hx-boost="false">{} · {}</a>', url, name, size)
    if content.media_type not in IMAGE_TYPES:
        return format_html('<p class="file">{}</p>', link)
    alt = content.name or "An attached image"
    image = format_html('<img src="{}" alt="{}" loading="lazy">', url, alt)
    return format_html('<figure class="file">{}<figcaption>{}</figcaption></figure>', image, link)

"""The list of causes under the overview, and one cause's page."""

from django.core.paginator import Paginator
from django.http import QueryDict
from django.urls import reverse

from studio.accounts.models import Project
from turns.review import causes
from turns.review.causes import Cause, State
from turns.store.figures import overview, periods
from turns.store.figures.sums import By
from turns.web import charts
from turns.web.pages import Context
from turns.web.panes.overview import Links, OverviewForm, breakdowns, timeline

PAGE = 25


def causes_page(project: Project, query: QueryDict) -> Context:
    form = OverviewForm(query)
    period, (by, name) = periods.chosen(project.id, form.asked()), form.focus()
    state = State(form.cleaned_data.get("state") or State.OPEN)
    listing = causes.listing(project.id, period, state, by, name)
    page = Paginator(listing.causes, PAGE).get_page(query.get("page"))
    trends = overview.trends(project.id, period, By.CAUSE, [each.fingerprint for each in page])
    links, kept = Links(project, period), form.period_query() | {"project": project.name}
    rows = [
        {
            "cause": cause,
            "address": reverse("cause", args=[cause.fingerprint], query=kept),
            "link": links.turns(By.CAUSE, cause.fingerprint),
            "trend": charts.sparkline(trends[cause.fingerprint]),
        }
        for cause in page
    ]
    return timeline(project, period, by, name, "table" in query) | {
        "section": "causes",
        "form": form,
        "focus": name and {"by": by, "name": name},
        "breakdowns": breakdowns(project, period, query),
        "state": state,
        "counts": listing.counts.items(),
        "page": page,
        "rows": rows,
        "left_out": listing.counts[state] - len(listing.causes),
    }


def cause_page(project: Project, cause: Cause, query: QueryDict) -> Context:
    form = OverviewForm(query)
    period = periods.chosen(project.id, form.asked(), cause.first_seen)
    return timeline(project, period, By.CAUSE, cause.fingerprint, "table" in query) | {
        "section": "causes",
        "form": form,
        "cause": cause,
        "back": reverse("causes", query=form.period_query() | {"project": project.name}),
        "examples": causes.examples(project.id, cause, period),
        "max_note": causes.MAX_NOTE,
    }

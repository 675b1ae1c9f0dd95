"""The sums by time equal a count of the turns, however those have arrived."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.records import (
    CASES,
    START,
    answered,
    expected,
    long_turn,
    new_project,
    only,
    send,
    session,
)
from tests.store.test_any_order import (
    send_in_disorder,
    smallest_pieces,
    wander_in_events,
    wander_in_spans,
)
from turns.diagnosis import measures
from turns.diagnosis.measures import Figures
from turns.models import Finding, ModelStep, RootTurn, Share, Tally, ToolCall, Turn
from turns.record import fold
from turns.record.outcomes import CallStatus
from turns.record.turns import ToolCall as Call
from turns.store import seals, tables
from turns.store.figures import overview, periods, sums
from turns.store.figures.periods import BUCKETS, Asked, Period
from turns.store.figures.sums import By
from turns.store.rebuild import rebuild

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]


def stored(project):
    rows = Tally.objects.filter(project=project)
    return {(row.by, row.name, row.width, row.start): row.measures for row in rows}


def counted_from_rows(project):
    """What the sums should be, worked out with no share and no arithmetic of theirs."""
    totals = defaultdict(Counter)
    for root in RootTurn.objects.filter(project=project):
        parts = defaultdict(Counter)
        for by, model, column, measure in (
            ("agent", Turn, "agent", measures.of_agent),
            ("model", ModelStep, "model", measures.of_step),
            ("tool", ToolCall, "name", measures.of_call),
        ):
            for name, record in model.objects.filter(root=root.id).values_list(column, "record"):
                if name:
                    parts[by, name].update(measure(record))
        causes = Finding.objects.filter(root=root.id).values_list("cause", flat=True)
        for series in [("all", ""), *(("cause", cause) for cause in causes)]:
            parts[series] = Counter(measures.of_root(root.record))
        for width in BUCKETS:
            for series, part in parts.items():
                start = root.time // 10**9 // width * width
                totals[*series, width, start].update({**part, root.outcome: 1})
    return {key: dict(+total) for key, total in totals.items()}


def assert_right(project):
    assert stored(project) == counted_from_rows(project)
    assert not sums.fault(project.id)


@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers())
def test_real_records_in_any_order(seed):
    random = Random(seed)
    merging = [case for case in CASES if len(expected(case)["files"]) > 1]
    cases = random.sample(CASES, 4) + random.sample(merging, 4)
    paths = [case / name for case in cases for name in expected(case)["files"]]
    project = new_project()
    send_in_disorder(project, [piece for path in paths for piece in smallest_pieces(path)], random)
    assert_right(project)
    assert stored(project)


@pytest.mark.parametrize("make", [wander_in_events, wander_in_spans])
@settings(max_examples=4, phases=[Phase.generate])
@given(seed=st.integers(), window=st.sampled_from([1, 3, 24]), lateness=st.sampled_from([0, 2, 30]))
def test_long_turns_that_grow_from_footholds(make, seed, window, lateness):
    random, project = Random(seed), new_project()
    records, as_file = make(random, moves=16)
    arrivals = sorted(enumerate(records), key=lambda each: each[0] + random.uniform(0, lateness))
    events = [event for _, event in arrivals]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fold, "WINDOW", window)
        while events:
            size = random.randint(1, 8)
            send(project, as_file(events[:size]))
            del events[:size]
            assert stored(project) == counted_from_rows(project)
    list(rebuild(project.id))
    assert_right(project)


def test_two_turns_that_prove_to_be_one_count_once(project):
    made = session().asks("Why?").fails("MODEL_UNAVAILABLE", "No answer.")
    task = made.task("failed")
    send(project, made, task | {"metadata": {}})
    assert Tally.objects.get(project=project, by="all", width=periods.WEEK).turns == 2
    send(project, task)
    assert Tally.objects.get(project=project, by="all", width=periods.WEEK).turns == 1
    assert Share.objects.filter(project=project).count() == 1
    assert_right(project)


def test_a_turn_moves_to_an_earlier_bucket_when_its_start_arrives(project):
    made = session().asks("Wait.").event(10**6).replies("Done.")
    send(project, only(made, made.events[-1:]))
    before = stored(project)
    send(project, made)
    assert not before.keys() & stored(project).keys()
    assert_right(project)


def test_a_cause_follows_a_finding_that_an_earlier_turn_withdraws(project):
    made = session().asks("Look at INC-20731.").replies("I will.")
    first = len(made.events)
    made.asks("Not INC-1. Which one?").replies("It is INC-20731.")
    send(project, only(made, made.events[first:]))
    assert Tally.objects.filter(project=project, by="cause")
    send(project, only(made, made.events[:first]))
    assert not Tally.objects.filter(project=project, by="cause")
    assert_right(project)


def test_a_removed_turn_leaves_no_count_and_no_name(project):
    send(project, answered())
    before = stored(project)
    (id,) = send(project, long_turn(2, agent="private").fails("E", "No.")).turns
    with seals.writing(project.id):
        tables.clear(project.id, [id])
    assert stored(project) == before


@pytest.mark.parametrize(
    "forge",
    [
        lambda rows: rows.filter(by="all").update(turns=7),
        lambda rows: rows.filter(by="agent").update(measures={"completed": 7}),
        lambda rows: rows.filter(by="model").delete(),
        lambda rows: rows.filter(by="agent").update(start=0),
    ],
)
def test_a_forged_sum_is_noticed_and_a_rebuild_mends_it(project, forge):
    send(project, answered())
    forge(Tally.objects.filter(project=project))
    assert "do not follow" in sums.fault(project.id)
    list(rebuild(project.id))
    assert_right(project)


def test_any_period_adds_up_to_its_turns(project):
    random = Random(1)
    send(project, *(answered(start=START + 10 ** random.uniform(0, 7.5)) for _ in range(80)))
    times = RootTurn.objects.filter(project=project).values_list("time", flat=True)
    for _ in range(40):
        since = int(START + 10 ** random.uniform(0, 6)) - 5000
        period = Period.around(since, since + int(10 ** random.uniform(1, 8)))
        count = sum(period.since <= time // 10**9 < period.until for time in times)
        agents, _ = overview.breakdown(project.id, period, By.AGENT, 5)
        assert len(period.starts) <= periods.MOST_BARS + 1
        assert overview.timeline(project.id, period).total.turns == count
        assert sum(each.turns for each in agents.values()) == count
        assert sum(overview.trends(project.id, period, By.AGENT, ["ops"])["ops"]) == count


def test_with_no_period_asked_the_newest_turns_are_shown_however_old(project, monkeypatch):
    old = datetime(2019, 3, 1, tzinfo=UTC).timestamp()
    send(project, *(answered(start=old + each) for each in (0, 10**7, 10**7 + 1)))
    monkeypatch.setattr(periods, "NEWEST", 2)

    def turns(asked):
        return overview.timeline(project.id, periods.chosen(project.id, asked)).total.turns

    assert [turns(Asked(name)) for name in ("", "all", "30d")] == [2, 3, 0]


@settings(max_examples=30)
@given(st.lists(st.integers(10**3, 10**15), min_size=1, max_size=200))
def test_a_percentile_is_within_two_and_a_half_percent(durations):
    calls = (Call(1, "", 1, "", "t", CallStatus.OK, started=1, ended=1 + n) for n in durations)
    latency = Figures.of(measures.summed(map(measures.of_call, calls))).latency
    for percent, found in latency.items():
        exact = sorted(durations)[math.ceil(len(durations) * percent / 100) - 1]
        assert found == pytest.approx(exact, rel=0.025)
    assert list(latency) == [50, 95, 99]

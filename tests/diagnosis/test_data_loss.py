import pytest
from msgspec.structs import replace

from tests.records import answered, only, send, session, turns_of
from turns.models import Finding, RootTurn
from turns.store import seals
from turns.store.commits import diagnose


def mark_attributes_dropped(project, count):
    row = RootTurn.objects.get(project=project)
    row.record = replace(row.record, dropped_attribute_count=count)
    row.save(update_fields=["record"])
    with seals.writing(project.id):
        diagnose.again(project.id, [row])
    return row


def get_finding_kinds(project):
    return list(Finding.objects.filter(project=project).values_list("kind", flat=True))


def build_stray_result():
    recording = session().asks("Go.").uses(("look", {})).gets({}).replies("Done.")
    return only(recording, [recording.events[0], *recording.events[2:]])


@pytest.mark.parametrize(
    ("recording", "kind", "is_kept"),
    [
        (session().asks("Go.").replies(" "), "empty_answer", False),
        (session().asks("Go.").uses(("look", {})), "unanswered_call", False),
        (build_stray_result(), "stray_result", False),
        (session().asks("Go.").replies("It", finishReason="MAX_TOKENS"), "truncated", True),
    ],
)
def test_only_findings_with_positive_evidence_survive_dropped_attributes(
    project, recording, kind, is_kept
):
    send(project, recording)
    assert get_finding_kinds(project) == [kind]
    mark_attributes_dropped(project, 3)
    assert get_finding_kinds(project) == ([kind] if is_kept else [])


def test_the_page_and_the_json_report_dropped_attributes(project, member):
    send(project, answered())
    (turn,) = turns_of(project)
    assert (turn["dropped_attribute_count"], turn["warnings"]) == (0, [])
    row = mark_attributes_dropped(project, 1200)
    (turn,) = turns_of(project)
    (warning,) = turn["warnings"]
    assert turn["dropped_attribute_count"] == 1200
    assert "dropped 1,200 span attributes" in warning
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in warning
    assert "dropped 1,200 span attributes" in member().get(f"/turns/{row.id}").text

"""What must be said beside a root turn wherever it shows, which its own row does not hold."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef

from turns.jobs import queue
from turns.models import Job
from turns.store.asked import roots_that_asked
from turns.store.sql import fetch
from turns.web.wording import SCRIPTED, Queued


def scripted(root_ids: Iterable[str]) -> set[str]:
    return roots_that_asked(SCRIPTED, set(root_ids))


def queued(root_ids: Iterable[str]) -> dict[str, Queued]:
    """Those that are `running` on the record while no worker has them."""
    if not (ids := fetch.rows(Job, "id", turn__among=set(root_ids), status=Job.Status.QUEUED)):
        return {}
    jobs = Job.objects.filter(id__in=[id for (id,) in ids])
    found = jobs.annotate(is_next=Exists(queue.ready().filter(id=OuterRef("id"))))
    return {
        turn: Queued.FOR_WORKER if is_next else Queued.FOR_THREAD
        for turn, is_next in found.values_list("turn", "is_next")
    }

"""Puts jobs on the queue, and lets one worker at a time claim each."""

import logging
import secrets
import threading
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now
lazy from kombu.exceptions import OperationalError

from turns.models import Job
lazy from studio.celery import app

TASK = "turns.run"
LEASE_S = settings.LEASE_S
RESEND_S = 5

logger = logging.getLogger(__name__)
has_own_worker = False
stopping = threading.Event()  # set as the process ends: its jobs go back to the queue


def within(seconds: float) -> Combinable:
    """By the database's clock, which every worker shares."""
    return Now() + timedelta(seconds=seconds)


def ready() -> QuerySet[Job]:
    """The queued jobs that are first in their threads."""
    earlier = Job.objects.filter(thread=OuterRef("thread"), id__lt=OuterRef("id"))
    return Job.objects.filter(~Exists(earlier), status=Job.Status.QUEUED)


def announce(jobs: QuerySet[Job]) -> None:
    """Tells the workers of these jobs, once the transaction has committed."""
    if settings.HAS_WORKERS or has_own_worker:
        ids = list(jobs.values_list("id", flat=True))
        transaction.on_commit(lambda: _send(ids))


def _send(ids: list[int]) -> None:
    try:
        for id in ids:
            app.send_task(TASK, [id], expires=2 * RESEND_S)
    except OperationalError as error:
        logger.warning("The queue is away, so a sweep will send the job again: %s", error)


def claim(job_id: int) -> Job | None:
    """Of any number of deliveries, one gets the job."""
    mine = secrets.token_hex(16)
    ready().filter(id=job_id).update(status=Job.Status.RUNNING, claim=mine, due=within(LEASE_S))
    return Job.objects.select_related("thread").filter(id=job_id, claim=mine).first()


def held(job: Job) -> QuerySet[Job]:
    """The job's row, for as long as nobody has taken the claim away."""
    return Job.objects.filter(id=job.id, claim=job.claim)


def release(jobs: QuerySet[Job], **changes: object) -> None:
    jobs.update(status=Job.Status.QUEUED, claim="", due=Now(), **changes)

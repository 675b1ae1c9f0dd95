"""Defaults of Celery, Channels and PostgreSQL that do not suit the studio."""

import asyncio
import runpy
import ssl
import time
from importlib.util import find_spec

import pytest
from django.db import connection, transaction
from django.utils.module_loading import import_string

from studio import environment


@pytest.fixture
def celery(settings):
    def configured(url):
        settings.HAS_WORKERS, settings.REDIS_URL = True, url
        return runpy.run_path(find_spec("studio.celery").origin)["app"]

    return configured


@pytest.mark.parametrize(
    ("query", "check"),
    [
        ("", ssl.CERT_REQUIRED),
        ("?ssl_ca_certs=ca.pem", ssl.CERT_REQUIRED),
        ("?ssl_cert_reqs=none", ssl.CERT_NONE),
    ],
)
def test_the_queue_checks_redis_certificate_unless_told_not_to(celery, query, check):
    app = celery(f"rediss://127.0.0.1:1/0{query}")
    for each in (app.connection_for_read(), app.connection_for_write()):  # neither connects
        assert each.ssl["ssl_cert_reqs"] == check


def test_the_queue_keeps_apart_from_another_celery(celery, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "cache+memory://")
    app = celery("redis://127.0.0.1:1/0")
    for each in (app.connection_for_read(), app.connection_for_write()):
        assert (each.port, each.transport_options["global_keyprefix"]) == (
            1,
            "turn-studio:",
        )
    assert type(app.backend).__name__ == "DisabledBackend"


def layer_on(url):
    made = environment.channel_layer(url)
    return import_string(made["BACKEND"])(**made["CONFIG"])


async def member_of(layer):
    await layer.group_add("servers", channel := await layer.new_channel())
    return channel


@pytest.mark.both_modes
def test_a_studio_hears_no_hint_of_another(settings):
    async def first_heard():
        ours, theirs = (
            layer_on(settings.REDIS_URL and f"{settings.REDIS_URL}/{n}") for n in (1, 2)
        )
        heard = asyncio.ensure_future(ours.receive(await member_of(ours)))
        while not heard.done():  # a subscription takes a moment to hold
            await theirs.group_send("servers", {"type": "theirs"})
            await ours.group_send("servers", {"type": "ours"})
            await asyncio.wait([heard], timeout=0.1)
        await asyncio.gather(ours.flush(), theirs.flush())
        return heard.result()["type"]

    assert asyncio.run(asyncio.wait_for(first_heard(), 30)) == "ours"


def test_hints_go_on_after_the_machine_has_slept(monkeypatch):
    async def heard():
        channel = await member_of(layer := layer_on(""))
        await layer.group_send("servers", {"type": "before"})
        woken = time.time() + 7 * 86400
        monkeypatch.setattr(time, "time", lambda: woken)
        await layer.group_send("servers", {"type": "after"})
        return [(await layer.receive(channel))["type"] for _ in range(2)]

    assert asyncio.run(asyncio.wait_for(heard(), 5)) == ["before", "after"]


def test_a_url_may_set_postgresqls_timeouts():
    options = environment.database("postgresql://db/studio?connect_timeout=20")["OPTIONS"]
    assert (options["connect_timeout"], options["tcp_user_timeout"]) == (20, 30_000)


@pytest.mark.both_modes
@pytest.mark.django_db(transaction=True)
def test_a_commit_sees_the_one_that_it_waited_for_whatever_the_servers_default():
    """SQLite takes its one write lock before it reads."""
    if connection.vendor == "sqlite":
        assert connection.cursor().db.transaction_mode == "IMMEDIATE"
        return
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_isolation = 'serializable'")
        with transaction.atomic():
            cursor.execute("SHOW transaction_isolation")
            (level,) = cursor.fetchone()
        cursor.execute("RESET default_transaction_isolation")
    assert level == "read committed"

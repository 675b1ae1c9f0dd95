"""The queue. It carries only hints: the job's row is the truth, and a sweep resends lost ones."""

from celery import Celery
from django.conf import settings

_broker = settings.REDIS_URL if settings.HAS_WORKERS else "memory://localhost/"
if _broker.startswith("rediss:") and "ssl_cert_reqs=" not in _broker:
    # Left to itself, kombu accepts any certificate. The channel layer does not.
    _broker += f"{'&' if '?' in _broker else '?'}ssl_cert_reqs=required"

# Agents' code may use a Celery of its own, so this one is not the current app, and takes neither
# broker nor backend from the environment: CELERY_BROKER_URL would outrank `broker_url`.
app = Celery("turn-studio", fixups=[], set_as_current=False)
app.backend_cls = "disabled"
app.conf.update(
    broker_read_url=_broker,
    broker_write_url=_broker,
    broker_transport_options=(
        # Without a prefix, all apps on one Redis database restore each other's unacked tasks.
        {"socket_connect_timeout": 1, "socket_timeout": 3, "global_keyprefix": "turn-studio:"}
        if settings.HAS_WORKERS
        else {"polling_interval": 0.02}
    ),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="turn-studio",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)

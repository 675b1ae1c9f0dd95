from typing import Any

from django.urls import include, path, re_path

from studio import errors, health
from turns.api import otlp
from turns.api.mcp import views as mcp
from turns.api.routes import urls as api_urls
from turns.api.sockets import EventStream
from turns.live.followers import Follower
from turns.web.sockets import PageUpdates

urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("v1/<path:signal>", otlp.receive),
    path("api/v1/", include("turns.api.openapi.views")),
    path("api/v1/", api_urls),
    path("api/public/", include("turns.api.langfuse")),
    path("mcp", mcp.call),
    path("a2a/", include("turns.api.a2a.views")),
    path("", include("studio.accounts.urls")),
    path("", include("turns.web.urls")),
]

socket_urlpatterns: list[Any] = [
    path("ws/v1/events", EventStream.as_asgi()),  # type: ignore[arg-type]
    path("ws/pages", PageUpdates.as_asgi()),  # type: ignore[arg-type]
    re_path("", Follower.as_asgi()),  # type: ignore[arg-type]
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error

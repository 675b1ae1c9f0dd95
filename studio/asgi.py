import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
django.setup(set_prefix=False)

from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.sessions import SessionMiddlewareStack  # noqa: E402

from studio.handler import Handler  # noqa: E402
from studio.urls import socket_urlpatterns  # noqa: E402
from turns.precedence import readers_first  # noqa: E402

application = ProtocolTypeRouter(
    {
        "http": readers_first(Handler()),
        "websocket": SessionMiddlewareStack(URLRouter(socket_urlpatterns)),
    }
)

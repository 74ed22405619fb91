"""What both Django sites share: their settings for MySQL, the list of pages, and the HTTP server."""

import os
import sys
from collections.abc import Callable, Iterable
from wsgiref.simple_server import WSGIRequestHandler, make_server

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse

REDIS_URL = f"redis://127.0.0.1:{os.environ['REDIS_PORT']}/0"


def configure(database: str, **more: object) -> None:
    mysql = {"HOST": "127.0.0.1", "PORT": os.environ["MYSQL_PORT"], "USER": "root", "NAME": database}
    settings.configure(
        SECRET_KEY="only for tests",
        ALLOWED_HOSTS=["*"],
        DEBUG_PROPAGATE_EXCEPTIONS=True,
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        DATABASES={"default": {"ENGINE": "django.db.backends.mysql", "CONN_MAX_AGE": None, **mysql}},
        **more,
    )
    django.setup()


def is_uncached(request: HttpRequest) -> bool:
    return "X-Uncached" in request.headers


def listing(paths: Callable[[], Iterable[str]]) -> Callable[[HttpRequest], HttpResponse]:
    """The view for /pages."""
    return lambda _: HttpResponse("".join(f"{path}\n" for path in paths()), content_type="text/plain")


class QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def serve() -> None:
    """Answers one request at a time, so a request may switch the cache off for the whole process."""
    make_server("127.0.0.1", int(sys.argv[1]), get_wsgi_application(), handler_class=QuietHandler).serve_forever()

"""Django's own auth and admin applications under cacheops, both unchanged. Usage: python -m admin_site PORT"""

import re
from collections.abc import Callable, Iterator

from django.apps import apps
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.http import HttpRequest, HttpResponse
from django.urls import path

import server

STAFF = {
    "ada": "Ada Lovelace",
    "bob": "Bob Marley",
    "chidi": "Chidi Anagonye",
    "dagny": "Dagny Åkesson",
    "emre": "Emre Yıldız",
    "farah": "Farah Siddiqui",
    "goran": "Goran Petrović",
    "hana": "Hana Kobayashi",
}
View = Callable[[HttpRequest], HttpResponse]
urlpatterns: list[object] = []


def visit(view: View) -> View:
    """Middleware. ?as=NAME stands in for a login, which would save the user and so make cacheops invalidate."""
    from cacheops.conf import settings as cacheops_settings

    def respond(request: HttpRequest) -> HttpResponse:
        cacheops_settings.CACHEOPS_ENABLED = not server.is_uncached(request)
        request.GET = request.GET.copy()
        request.user = get_user_model().objects.get(username=request.GET.pop("as", ["root"])[0])
        response = view(request)
        # The token is different in every response.
        response.content = re.sub(rb'(name="csrfmiddlewaretoken") value="\w+"', rb"\1", response.content)
        response.cookies.clear()
        return response

    return respond


def pages() -> Iterator[str]:
    yield from (f"/admin/auth/user/{query}" for query in ("", "?q=a", "?is_staff__exact=1", "?groups__id__exact=1"))
    yield "/admin/auth/group/"
    for user in get_user_model().objects.all():
        yield f"/admin/?as={user.username}"
        yield f"/admin/auth/user/{user.pk}/change/"
        yield f"/admin/auth/user/{user.pk}/history/"
    for group in apps.get_model("auth.Group").objects.all():
        yield f"/admin/auth/group/{group.pk}/change/"


def install() -> None:
    """ada gets the id 1, bob 2, and so on. Each has one admin action, and all but those two are in a group."""
    call_command("migrate", verbosity=0, skip_checks=True)
    users, permissions = get_user_model().objects, apps.get_model("auth.Permission").objects
    groups = [apps.get_model("auth.Group").objects.create(name=name) for name in ("Help desk", "Auditors")]
    groups[0].permissions.set(permissions.filter(codename__in=["view_user", "change_user"]))
    groups[1].permissions.set(permissions.filter(codename="view_group"))
    user_type = apps.get_model("contenttypes.ContentType").objects.get_for_model(users.model)
    for login, name in STAFF.items():
        first, last = name.split()
        user = users.create_user(login, f"{login}@mail.example", first_name=first, last_name=last, is_staff=True)
        user.logentry_set.create(content_type=user_type, object_id=user.pk, object_repr=name, action_flag=2)
        if user.pk > 2:
            user.groups.add(groups[user.pk % 2])
    users.create_superuser("root", "root@mail.example")


def main() -> None:
    contrib = ["admin", "auth", "contenttypes", "messages"]
    server.configure(
        "django",
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        INSTALLED_APPS=[f"django.contrib.{app}" for app in contrib] + ["cacheops"],
        MIDDLEWARE=[f"{__name__}.visit", "django.contrib.messages.middleware.MessageMiddleware"],
        MESSAGE_STORAGE="django.contrib.messages.storage.cookie.CookieStorage",
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": ["django.contrib.auth.context_processors.auth"]},
            }
        ],
        CACHEOPS_REDIS=server.REDIS_URL,
        CACHEOPS={"auth.*": {"ops": "all", "timeout": 86400}, "admin.*": {"ops": "all", "timeout": 86400}},
    )
    urlpatterns.extend([path("admin/", admin.site.urls), path("pages", server.listing(pages))])
    install()
    server.serve()


if __name__ == "__main__":
    main()

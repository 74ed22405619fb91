"""Usage: python -m news PORT"""

from django.core.management import call_command

import server


def main() -> None:
    server.configure(
        "news",
        ROOT_URLCONF="news.views",
        INSTALLED_APPS=["news"],
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
        SESSION_ENGINE="django.contrib.sessions.backends.cache",
        CACHES={
            "default": {
                "BACKEND": "django.core.cache.backends.redis.RedisCache",
                "LOCATION": server.REDIS_URL,
                "TIMEOUT": 86400,
            },
            "none": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"},
        },
    )
    from news import sample_data  # models can be imported only now

    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    sample_data.create()
    server.serve()


main()

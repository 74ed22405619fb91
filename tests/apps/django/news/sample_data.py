"""Rows that are the same on every run, and the sessions of some readers."""

import random
from datetime import UTC, datetime, timedelta

from django.contrib.sessions.backends.cache import SessionStore
from django.db import transaction
from django.utils.text import slugify

from news.models import Article, Author, Comment, Section, Tag

FIRST_NAMES = ["Inès", "Marcus", "Leila", "Owen", "Sunita", "Pavel", "Grace", "Hiro"]
LAST_NAMES = ["Whitfield", "Adeyemi", "Castellanos", "Brandt", "MacLeod"]
SECTIONS = ["Politics", "Business", "Science", "Arts & Books", "Sport"]
TAGS = ["analysis", "exclusive", "long read", "climate", "housing", "transport", "elections", "obituary"]
WHO = ["City council", "Rail operator", "University team", "Local bakery", "Port authority", "Youth orchestra"]
DOES = ["unveils", "abandons", "defends", "wins funding for", "rethinks", "delays"]
WHAT = ["riverside plan", "night service", "solar roof", "summer festival", "new headquarters", "apprentice scheme"]
REMARKS = ["About time.", "Who is paying for this?", "A fair account.", "I was there, and it rained.", "Well done!"]


@transaction.atomic
def create() -> None:
    draw = random.Random(1)
    names = [f"{first} {last}" for first in FIRST_NAMES for last in LAST_NAMES]

    def story() -> str:
        return f"{draw.choice(WHO)} {draw.choice(DOES)} {draw.choice(WHAT)}"

    def bio() -> str:
        return f"Has covered {draw.choice(TAGS)} since {draw.randrange(1995, 2024)}." if draw.random() < 0.8 else ""

    authors = [Author.objects.create(username=slugify(name), name=name, bio=bio()) for name in draw.sample(names, 30)]
    sections = [Section.objects.create(slug=slugify(title), title=title) for title in SECTIONS]
    tags = [Tag.objects.create(label=label) for label in TAGS]
    for day in range(200):
        article = Article.objects.create(
            headline=story(),
            body=" ".join(f"{story()}, at a cost of £{draw.randrange(20, 900)},000." for _ in range(4)),
            published_at=datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day, seconds=draw.randrange(86400)),
            author=draw.choice(authors),
            section=draw.choice(sections),
        )
        article.tags.set(draw.sample(tags, draw.randrange(4)))
        for _ in range(draw.randrange(4)):
            text = " ".join(draw.sample(REMARKS, 2))
            Comment.objects.create(article=article, reader=draw.choice(names), text=text, approved=draw.random() < 0.8)

    for _ in range(20):
        session = SessionStore()
        session["free_articles_left"] = draw.randrange(5)
        session.create()

"""The pages. They cache model instances, lists of them and a template fragment, all pickled."""

from collections.abc import Callable, Iterator

from django.core.cache import caches
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

import server
from news.models import Article, Author, Comment, Section

PAGE_SIZE = 10


def cache_name(request: HttpRequest) -> str:
    return "none" if server.is_uncached(request) else "default"


def cached(request: HttpRequest, key: str, load: Callable[[], object]) -> object:
    return caches[cache_name(request)].get_or_set(key, load)


def article(request: HttpRequest, pk: int) -> HttpResponse:
    articles = Article.objects.select_related("author").prefetch_related("tags")
    context = {
        "article": cached(request, f"article:{pk}", lambda: get_object_or_404(articles, pk=pk)),
        "comments": Comment.objects.filter(article_id=pk, approved=True).order_by("id"),
        "cache_name": cache_name(request),
    }
    return render(request, "article.html", context)


def author(request: HttpRequest, username: str) -> HttpResponse:
    found = cached(request, f"author:{username}", lambda: get_object_or_404(Author, username=username))
    return render(request, "author.html", {"author": found})


def section(request: HttpRequest, slug: str, page: int) -> HttpResponse:
    latest = Article.objects.filter(section__slug=slug).order_by("-published_at").values("id", "headline")
    start = (page - 1) * PAGE_SIZE
    context = {
        "sections": cached(request, "sections", lambda: list(Section.objects.order_by("id"))),
        "articles": cached(request, f"section:{slug}:page:{page}", lambda: list(latest[start : start + PAGE_SIZE])),
    }
    return render(request, "section.html", context)


def pages() -> Iterator[str]:
    yield from (f"/articles/{pk}/" for pk in Article.objects.values_list("pk", flat=True))
    yield from (f"/authors/{name}/" for name in Author.objects.values_list("username", flat=True))
    for slug, count in Section.objects.values_list("slug").annotate(Count("article")):
        yield from (f"/sections/{slug}/{page + 1}/" for page in range(count // PAGE_SIZE + 1))


urlpatterns = [
    path("articles/<int:pk>/", article),
    path("authors/<slug:username>/", author),
    path("sections/<slug:slug>/<int:page>/", section),
    path("pages", server.listing(pages)),
]

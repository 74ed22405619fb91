from django.db import models


class Author(models.Model):
    username = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    bio = models.TextField(blank=True)


class Section(models.Model):
    slug = models.SlugField(unique=True)
    title = models.CharField(max_length=100)


class Tag(models.Model):
    label = models.CharField(max_length=40, unique=True)


class Article(models.Model):
    headline = models.CharField(max_length=200)
    body = models.TextField()
    published_at = models.DateTimeField()
    author = models.ForeignKey(Author, models.PROTECT)
    section = models.ForeignKey(Section, models.PROTECT)
    tags = models.ManyToManyField(Tag)


class Comment(models.Model):
    article = models.ForeignKey(Article, models.CASCADE)
    reader = models.CharField(max_length=100)
    text = models.TextField()
    approved = models.BooleanField()

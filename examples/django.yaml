# A news site on Django's own cache framework; its source is in tests/apps/django/news.
# Django writes KEY_PREFIX:VERSION:KEY, which by default is :1:KEY. Sessions are in no rule, so they are left alone.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
  prefix: ':1:'
rules:
  # cache.get_or_set(f"author:{username}", ...)
  - name: author
    table: news.news_author
    delete: 'author:<username>'

  # A pickled instance holds all that select_related and prefetch_related loaded.
  - name: article
    table: news.news_article
    includes:
      - news_author
      - {table: news_article_tags, includes: news_tag}
    delete: 'article:<id>'

  - name: sections
    table: news.news_section
    delete: sections

  # The key has the section's slug, which is in another table, and a page number, which is in none.
  - name: section pages
    table: news.news_article
    changed: [id, headline, published_at]
    includes:
      - {table: news_section, changed: slug}
    delete_matching: 'section:<news_section.slug>:page:*'

  # {% cache 86400 comments article.pk %} hashes its arguments, each followed by a colon.
  - name: comments fragment
    table: news.news_comment
    let: {arguments: '<article_id>:'}
    delete: 'template.cache.comments.<arguments|md5>'

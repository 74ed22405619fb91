# Laravel's Redis cache store, with the tags of Laravel 10 and later.
# A key starts with REDIS_PREFIX (config/database.php) and then CACHE_PREFIX (config/cache.php). Their defaults depend
# on APP_NAME and on the version that created the application: `redis-cli -n 1 RANDOMKEY` shows yours.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/1 # REDIS_CACHE_DB
  prefix: &prefix 'laravel-database-laravel-cache-'
rules:
  # Cache::remember("users.$id", ...)
  - table: laravel.users
    delete: 'users.<id>'

  # Cache::tags(['posts'])->remember(...) and Cache::tags(["author.$userId"])->remember(...)
  # A tag is a sorted set of keys, written without the prefix.
  - table: laravel.posts
    delete_tagged:
      - {key: 'tag:posts:entries', member_prefix: *prefix}
      - {key: 'tag:author.<user_id>:entries', member_prefix: *prefix}

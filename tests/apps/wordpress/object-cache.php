<?php
// An object cache drop-in that writes what the Redis Object Cache plugin writes by default.
//
// A key is SITE:GROUP:NAME, with each ":" inside GROUP or NAME turned into "-". On a single site, SITE is the table
// prefix without its "_". On a network it is the site's id, or empty for the groups that all sites share.
// Arrays and objects are serialised by PHP, and other values are stored as text.

class WP_Object_Cache
{
    public array $global_groups = [];
    public array $local_groups = ['counts', 'plugins', 'themes'];
    public int $blog_id;
    private array $seen = []; // during this request
    private ?Redis $redis = null;

    public function __construct()
    {
        $this->blog_id = $GLOBALS['blog_id'];
        if (defined('WP_REDIS_PORT')) {
            $this->redis = new Redis();
            $this->redis->pconnect('127.0.0.1', WP_REDIS_PORT);
        }
    }

    private function key($name, $group): string
    {
        $site = trim($GLOBALS['table_prefix'], '_');
        if (is_multisite()) {
            $site = in_array($group, $this->global_groups, true) ? '' : $this->blog_id;
        }
        return implode(':', [$site, strtr($group ?: 'default', ':', '-'), strtr((string) $name, ':', '-')]);
    }

    private function redis_for($group): ?Redis
    {
        return in_array($group, $this->local_groups, true) ? null : $this->redis;
    }

    public function get($name, $group, &$found)
    {
        $key = $this->key($name, $group);
        if (!array_key_exists($key, $this->seen)) {
            $stored = $this->redis_for($group)?->get($key);
            if (is_string($stored)) {
                $this->seen[$key] = maybe_unserialize($stored);
            }
        }
        $found = array_key_exists($key, $this->seen);
        $value = $found ? $this->seen[$key] : false;
        return is_object($value) ? clone $value : $value;
    }

    // $condition is SET's: 'nx', 'xx' or null.
    public function set($name, $value, $group, int $seconds, ?string $condition = null): bool
    {
        $key = $this->key($name, $group);
        $redis = $this->redis_for($group);
        $done = $redis
            ? $redis->set($key, (string) maybe_serialize($value), array_filter([$condition, 'ex' => $seconds]))
            : $condition !== (array_key_exists($key, $this->seen) ? 'nx' : 'xx');
        if ($done) {
            $this->seen[$key] = is_object($value) ? clone $value : $value;
        }
        return $done;
    }

    public function delete($name, $group): bool
    {
        $key = $this->key($name, $group);
        $was_seen = array_key_exists($key, $this->seen);
        unset($this->seen[$key]);
        return $this->redis_for($group)?->del($key) || $was_seen;
    }

    public function flush(): bool
    {
        $this->seen = [];
        return $this->redis?->flushDB() ?? true;
    }
}

// WordPress builds the functions for several keys out of these.

function wp_cache_init()
{
    $GLOBALS['wp_object_cache'] = new WP_Object_Cache();
}

function wp_cache_get($name, $group = '', $force = false, &$found = null)
{
    return $GLOBALS['wp_object_cache']->get($name, $group, $found);
}

function wp_cache_set($name, $value, $group = '', $seconds = 0)
{
    return $GLOBALS['wp_object_cache']->set($name, $value, $group, (int) $seconds);
}

function wp_cache_add($name, $value, $group = '', $seconds = 0)
{
    return !wp_suspend_cache_addition() && $GLOBALS['wp_object_cache']->set($name, $value, $group, (int) $seconds, 'nx');
}

function wp_cache_replace($name, $value, $group = '', $seconds = 0)
{
    return $GLOBALS['wp_object_cache']->set($name, $value, $group, (int) $seconds, 'xx');
}

function wp_cache_delete($name, $group = '')
{
    return $GLOBALS['wp_object_cache']->delete($name, $group);
}

function wp_cache_flush()
{
    return $GLOBALS['wp_object_cache']->flush();
}

function wp_cache_close()
{
    return true;
}

function wp_cache_switch_to_blog($blog_id)
{
    $GLOBALS['wp_object_cache']->blog_id = (int) $blog_id;
}

function wp_cache_add_global_groups($groups)
{
    array_push($GLOBALS['wp_object_cache']->global_groups, ...(array) $groups);
}

function wp_cache_add_non_persistent_groups($groups)
{
    array_push($GLOBALS['wp_object_cache']->local_groups, ...(array) $groups);
}

-- Reads a cache entry, and on a miss gives one caller the lease to fill it. See docs/leases.md.
--
-- KEYS[1]  the entry
-- ARGV[1]  a random token, new for each read
-- ARGV[2]  how long the lease lasts, in milliseconds
--
-- Returns {"hit", value}, {"absent"}, {"load"} or {"wait", milliseconds left on the other caller's lease}.
-- A value is a string, while a lease and the marker of an absent row are hashes, so no value can pass for either.

local key, token, lease_ms = KEYS[1], ARGV[1], ARGV[2]
-- Checked before the first write: Redis does not undo a script that fails, and a lease must never lack its expiry.
if #ARGV ~= 2 or token == '' or not lease_ms:match('^[1-9]%d*$') or #lease_ms > 12 then
    return redis.error_reply('ERR lease get takes a token and a positive number of milliseconds')
end

local kind = redis.call('TYPE', key).ok
if kind == 'string' then
    return {'hit', redis.call('GET', key)}
end
if kind == 'none' then
    redis.call('HSET', key, 'lease', token)
    redis.call('PEXPIRE', key, lease_ms)
    return {'load'}
end

local holder, absent = unpack(redis.call('HMGET', key, 'lease', 'absent'))
if absent then
    return {'absent'}
end
if not holder then
    return redis.error_reply('WRONGTYPE the key holds a hash that is not a lease')
end
-- A client that lost the first reply and sent the call again must not wait for itself.
if holder == token then
    return {'load'}
end
return {'wait', redis.call('PTTL', key)}

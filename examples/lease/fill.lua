-- Stores what the holder of a lease loaded, unless the lease has been removed or has expired. See docs/leases.md.
--
-- KEYS[1]  the entry
-- ARGV[1]  the token given to get.lua
-- ARGV[2]  the TTL in milliseconds; 0 gives the lease back and stores nothing
-- ARGV[3]  jitter: up to this percentage is added to the TTL
-- ARGV[4]  the value; leave it out to record that the row does not exist
--
-- Returns 1 if the caller still held the lease, else 0.

local key, token, value = KEYS[1], ARGV[1], ARGV[4]
local ttl_ms, jitter = tonumber(ARGV[2]), tonumber(ARGV[3])
if #ARGV > 4 or not (ttl_ms and jitter and ttl_ms >= 0 and ttl_ms < 1e12 and jitter >= 0 and jitter <= 100) then
    return redis.error_reply('ERR lease fill takes a token, milliseconds, a percentage and at most one value')
end

if redis.call('TYPE', key).ok ~= 'hash' or redis.call('HGET', key, 'lease') ~= token then
    return 0
end
if ttl_ms == 0 then
    return redis.call('UNLINK', key)
end

-- The token is the source of chance, since math.random restarts its sequence in each script before Redis 7.
local chance = tonumber(redis.sha1hex(token):sub(1, 7), 16) / 2 ^ 28
ttl_ms = string.format('%d', math.ceil(ttl_ms * (1 + chance * jitter / 100)))
if value then
    redis.call('SET', key, value, 'PX', ttl_ms)
else
    redis.call('HSET', key, 'absent', 1)
    redis.call('HDEL', key, 'lease')
    redis.call('PEXPIRE', key, ttl_ms)
end
return 1

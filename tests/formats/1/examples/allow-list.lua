-- Sets the bit of the id ARGV[1] in the bitmap KEYS[1]. Repeats and order do not matter.
-- An id that is unknown ("*") or has no bit clears bit 0 instead, which tells readers not to trust the bitmap.

local id = tonumber(ARGV[1]:match('^%d+$') or 0)
if id < 1 or id >= 2 ^ 32 then
    return redis.call('SETBIT', KEYS[1], 0, 0)
end
return redis.call('SETBIT', KEYS[1], ARGV[1], 1)

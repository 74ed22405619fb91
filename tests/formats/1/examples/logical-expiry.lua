-- Moves the top-level "expireTime" of the JSON object in KEYS[1] into the past.
-- The text is patched, because decoding and encoding it with cjson would round large ids.
-- It takes no arguments, so it does the same when the changed rows are unknown.

-- The position after the JSON string that opens at `from`.
local function skip_string(text, from)
    local at = text:find('["\\]', from + 1)
    while at and text:sub(at, at) == '\\' do
        at = text:find('["\\]', at + 2)
    end
    return (at or #text) + 1
end

-- Where the time starts. The cached row may have an "expireTime" of its own, which must stay.
local function find_time(text)
    local depth, at = 0, text:find('{', 1, true)
    while at do
        local char, after = text:sub(at, at), at + 1
        if char == '"' then
            local time = depth == 1 and text:match('^"expireTime"%s*:%s*()', at)
            if time then
                return time
            end
            after = skip_string(text, at)
        else
            depth = depth + (char == '{' and 1 or -1)
        end
        at = text:find('["{}]', after)
    end
end

-- Each way to write a time, and how it starts once backdated: since the epoch, ISO 8601, [year, month, day, ...].
local forms = {
    {'^%d+()', '0'},
    {'^"%d%d%d%d%-%d%d%-%d%d()', '"1970-01-02'},
    {'^%[%s*%d+%s*,%s*%d+%s*,%s*%d+()', '[1970,1,2'},
}

local entry = redis.call('GET', KEYS[1])
if not entry then
    return 0
end
local time = find_time(entry)
for _, form in ipairs(forms) do
    local rest = time and entry:match(form[1], time)
    if rest then
        redis.call('SET', KEYS[1], entry:sub(1, time - 1) .. form[2] .. entry:sub(rest), 'KEEPTTL')
        return 1
    end
end
-- With no time to move, removal is the only way left to stop it from being served.
return redis.call('UNLINK', KEYS[1])

-- Runs before each script, and gives it the `redis` and `math` of a server with other habits.
-- `habits` is a set of the names that dialect.hpp lists. The relay puts all this on one line, so
-- that errors name the script's own lines.
local real_redis, real_math = redis, math

local declared = {}
for _, key in ipairs(KEYS) do declared[key] = true end
local keyless = {TIME = true, PUBLISH = true, SPUBLISH = true, PUBSUB = true}

local function has_option(words, option)
    for index = 4, #words do
        if tostring(words[index]):upper() == option then return true end
    end
end

local function refusal(name, words)
    if habits.no_time and name == 'TIME' then
        return 'ERR Unknown Redis command called from script'
    end
    if habits.no_pxat and name == 'SET' and has_option(words, 'PXAT') then
        return 'ERR syntax error'
    end
    if habits.declared_keys and not keyless[name] then
        for index = 2, (name == 'DEL' or name == 'EXISTS') and #words or 2 do
            if not declared[words[index]] then return 'ERR script tried accessing undeclared key' end
        end
    end
end

local function protected_call(...)
    local words = {...}
    local name = words[1]:upper()
    local refused = refusal(name, words)
    if refused then return {err = refused} end
    local reply = real_redis.pcall(...)
    if habits.numeric_scores and name == 'ZSCORE' and type(reply) == 'string' then
        reply = tonumber(reply)
    elseif habits.numeric_scores and type(reply) == 'table' and has_option(words, 'WITHSCORES') then
        for index = 2, #reply, 2 do reply[index] = tonumber(reply[index]) end
    elseif habits.textual_counts and name == 'PUBSUB' and reply[2] then
        reply[2] = tostring(reply[2])
    end
    return reply
end

local redis = setmetatable({pcall = protected_call}, {__index = real_redis})
function redis.call(...)
    local reply = protected_call(...)
    if type(reply) ~= 'table' or not reply.err then return reply end
    -- Redis 7 takes the reply itself as an error, and Redis 6.2 only its text.
    error(rawget(real_redis, 'REDIS_VERSION') and reply or reply.err, 0)
end

local math = setmetatable({}, {__index = real_math})
for _, name in ipairs(habits.strict_math and {'min', 'max'} or {}) do
    math[name] = function(...)
        for _, value in ipairs({...}) do
            if type(value) ~= 'number' then error('attempt to compare string with number', 2) end
        end
        return real_math[name](...)
    end
end

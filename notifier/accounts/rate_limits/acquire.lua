-- Grants the first messages of a list that an account's bucket and health allow.
-- Returns how many, the milliseconds until it is worth asking again, 1 if the circuit is open,
-- and the name of the grant's reservation in the window, if it has one.
local bucket, usage, window = KEYS[1], KEYS[2], KEYS[3]
local depth, refill, floor = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
-- Without an id, the grant is not counted in the window.
local ceiling, id, reserved_for = tonumber(ARGV[4]), ARGV[5], tonumber(ARGV[6])
local wanted = tonumber(ARGV[7]) -- Their costs follow, unless each costs 1.

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
-- If the clock has stepped back, every stored time follows it.
local step = (tonumber(redis.call('HGET', bucket, 'asked_at')) or now) - now
for _, field in ipairs(step > 0 and {'at', 'paused_until', 'open_until', 'slowed_until'} or {}) do
  if redis.call('HEXISTS', bucket, field) == 1 then redis.call('HINCRBYFLOAT', bucket, field, -step) end
end
for _, entry in ipairs(step > 0 and redis.call('ZRANGE', window, 0, -1) or {}) do
  redis.call('ZINCRBY', window, -step, entry)
end
redis.call('HSET', bucket, 'asked_at', now)
local state = redis.call('HMGET', bucket, 'tokens', 'at', 'paused_until', 'open_until', 'slowed_until')
local paused_until, open_until = tonumber(state[3]) or 0, tonumber(state[4])

local blocked_until = math.max(paused_until, open_until or 0)
if blocked_until > now then
  return {0, math.ceil((blocked_until - now) * 1000), 1, ''}
end
-- A breaker that has waited long enough lets one message through, to see.
if open_until then wanted = 1 end

-- After a 429 the refill climbs back to its full rate by a hundredth each second.
refill = refill * (1 - math.max(0, (tonumber(state[5]) or 0) - now) / 100)
-- A missing bucket starts empty: Redis may have lost it just after a burst.
local since = math.max(math.min(tonumber(state[2]) or now, now + 0.1), paused_until)
local tokens = math.min(depth, (tonumber(state[1]) or 0) + math.max(0, now - since) * refill)
-- The first calls after a lull start late, on cold workers and new connections. Holding the refill
-- back for a moment keeps them from reaching the provider bunched with those that follow.
local at = math.max(since, now - since > 1 and now + 0.1 or now)

-- Tokens that were taken long ago may be spent only now, so the bucket alone would let calls bunch.
-- Each entry of the window is "id:tokens", and its score is when it stops counting.
local room = ceiling
redis.call('ZREMRANGEBYSCORE', window, '-inf', now)
for _, entry in ipairs(redis.call('ZRANGE', window, 0, -1)) do
  room = room - tonumber(string.match(entry, '%d+$'))
end
local available = math.min(tokens, room) - floor

local reach = depth - floor
-- A message that is too long for the bucket borrows what it lacks.
local function needs(index)
  return math.min(tonumber(ARGV[7 + index]) or 1, math.max(1, reach * 0.8))
end
-- At high rates, wait for a batch that is worth its round trip to the database.
local least = math.max(needs(1), math.min(wanted, refill * 0.02, reach / 2))

local granted, spent, reservation = 0, 0, ''
if available >= least then
  while granted < wanted and available - spent >= needs(granted + 1) do
    granted = granted + 1
    spent = spent + (tonumber(ARGV[7 + granted]) or 1)
  end
  if id ~= '' then
    reservation = id .. ':' .. spent
    redis.call('ZADD', window, now + reserved_for, reservation)
  end
  local second = usage .. clock[1]
  redis.call('INCRBY', second, spent)
  redis.call('EXPIRE', second, 120)
  if open_until then redis.call('HSET', bucket, 'open_until', now + 2) end
end
redis.call('HSET', bucket, 'tokens', tokens - spent, 'at', at)
return {granted, math.max(1, math.ceil((least - available + spent) / refill * 1000)), 0, reservation}

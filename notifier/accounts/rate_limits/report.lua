-- Takes in how an account's latest calls went.
local bucket, declined = KEYS[1], KEYS[2]
local answered, failed = tonumber(ARGV[1]), tonumber(ARGV[2])
local pause, stop = tonumber(ARGV[3]), tonumber(ARGV[4]) -- Seconds, or -1 for none.
local threshold, rest = tonumber(ARGV[5]), tonumber(ARGV[6])
-- The destinations that it has declined follow these.
local accepted, most_declined, declined_stop = tonumber(ARGV[7]), tonumber(ARGV[8]), tonumber(ARGV[9])

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

if accepted > 0 then
  redis.call('HSET', bucket, 'accepted_at', now)
end
if #ARGV >= 10 then
  -- Each counts once an hour, or a few messages that it will never take would stop it at each retry.
  redis.call('ZREMRANGEBYSCORE', declined, '-inf', now - 3600)
  local new = 0
  for index = 10, #ARGV do
    new = new + redis.call('ZADD', declined, 'NX', now, ARGV[index])
  end
  redis.call('EXPIRE', declined, 3600)
  local since = redis.call('HGET', bucket, 'accepted_at') or 0
  if new > 0 and redis.call('ZCOUNT', declined, since, '+inf') >= most_declined then
    stop = math.max(stop, declined_stop)
  end
end

if stop >= 0 then
  redis.call('HSET', bucket, 'open_until', now + stop)
elseif answered > 0 then
  redis.call('HDEL', bucket, 'failures', 'open_until')
elseif failed > 0 and redis.call('HINCRBY', bucket, 'failures', failed) >= threshold then
  redis.call('HSET', bucket, 'open_until', now + rest)
end

if pause >= 0 then
  local state = redis.call('HMGET', bucket, 'paused_until', 'slowed_until')
  local paused_until = tonumber(state[1]) or 0
  -- Calls that were under way together are refused together, and slow the account only once.
  if paused_until <= now then
    local percent = 100 - math.max(0, (tonumber(state[2]) or 0) - now)
    -- The climb back starts when the pause ends.
    redis.call('HSET', bucket, 'slowed_until', now + pause + 100 - math.max(5, percent * 0.7))
  end
  redis.call('HSET', bucket, 'paused_until', math.max(paused_until, now + pause), 'tokens', 0)
end

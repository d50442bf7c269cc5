-- Replaces a grant's reservation in the window with the tokens of the calls that have started.
local window = KEYS[1]
local reservation, used, seconds = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

redis.call('ZREM', window, reservation)
if used > 0 then
  local clock = redis.call('TIME')
  local entry = string.gsub(reservation, '%d+$', used)
  redis.call('ZADD', window, clock[1] + clock[2] / 1e6 + seconds, entry)
end

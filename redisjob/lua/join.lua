-- Enters a worker. Returns the job's scope and counts, or nil if there is no
-- job and it may not create one. The worker has joined only if the scope is its own.
---@type string, string, string, boolean, string
local worker, previous, scope, may_create, limit = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == '1', ARGV[5]

local stored = redis.call('HGET', meta, 'scope')
if not stored and may_create then
  redis.call('HSET', meta, 'scope', scope, 'created', now, 'limit', limit)
elseif stored ~= scope then
  return stored and { stored }
end

if previous ~= '' then
  evict(previous)
else
  evict_expired()
  if redis.call('ZCARD', workers) == 0 then -- a new run takes up what the last one deferred
    for _, host in ipairs(redis.call('SMEMBERS', deferred)) do
      if length(host) > 0 then
        redis.call('ZADD', line, now, host)
      end
    end
    redis.call('DEL', deferred)
    redis.call('HSET', meta, 'deferred', 0)
  end
end

redis.call('ZADD', workers, now, worker)
redis.call('HSETNX', batches, worker, 0)
return { scope, counts() }

-- The start of every script. docs/design/redis.md describes the keys, which
-- come in the order of keyNames in job.go.
local meta, seen, queue, line, owners, held, stirred, deferred, states, paused,
  workers, batches, loads, progress, notes, records, promised = unpack(KEYS)

local clock = redis.call('TIME')
---@type integer milliseconds on Redis's clock
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- How long a worker keeps its hosts after it was last heard from. See
-- trustedLease in lease.go.
local LEASE = 10000

--- The bounds of the members that start with name and a zero byte.
---@param name string
---@return string, string
local function under(name)
  return '[' .. name .. '\0', '(' .. name .. '\1'
end

--- The hosts that a sorted set lists under a worker.
---@param set string
---@param worker string
---@return string[]
local function hosts_of(set, worker)
  local hosts = redis.call('ZRANGEBYLEX', set, under(worker))
  for i, member in ipairs(hosts) do
    hosts[i] = string.sub(member, #worker + 2)
  end
  return hosts
end

---@param host string
---@return integer
local function length(host)
  return redis.call('ZLEXCOUNT', queue, under(host))
end

--- Takes a host from its worker and, if it has work, puts it back in line.
---@param worker string
---@param host string
local function release(worker, host)
  redis.call('HDEL', owners, host)
  redis.call('ZREM', held, worker .. '\0' .. host)
  redis.call('ZREM', stirred, worker .. '\0' .. host)
  redis.call('HINCRBY', loads, worker, -1)
  if length(host) > 0 and redis.call('SISMEMBER', deferred, host) == 0 then
    redis.call('ZADD', line, now, host)
  end
end

--- Removes a worker. Without its batch number, nothing that it sends counts.
---@param worker string
local function evict(worker)
  for _, host in ipairs(hosts_of(held, worker)) do
    release(worker, host)
  end
  redis.call('ZREM', workers, worker)
  for _, hash in ipairs({ batches, loads, progress, promised }) do
    redis.call('HDEL', hash, worker)
  end
end

local function evict_expired()
  for _, worker in ipairs(redis.call('ZRANGEBYSCORE', workers, '-inf', now - LEASE)) do
    evict(worker)
  end
end

--- The sizes of the keys that only a batch may shrink, by the field of meta that remembers each.
---@return table<string, integer>
local function sizes()
  return {
    seen = redis.call('SCARD', seen),
    notes = redis.call('LLEN', notes),
    states = redis.call('HLEN', states),
    records = redis.call('HLEN', records),
  }
end

--- An error reply if the keys no longer agree, as when Redis has evicted one. See damagedReply in job.go.
---@return table|nil
local function damage()
  local lost
  if redis.call('EXISTS', meta) == 0 then
    lost = redis.call('EXISTS', unpack(KEYS)) > 0 and 'meta'
  else
    local values = redis.call('HMGET', meta, 'unfinished', 'deferred')
    local unfinished, put_off = tonumber(values[1]) or 0, tonumber(values[2]) or 0
    local leased = redis.call('HLEN', owners)
    lost = redis.call('ZCARD', queue) < unfinished and 'queue'
      or redis.call('ZCARD', held) ~= leased and 'owners or held'
      or redis.call('ZCARD', workers) ~= redis.call('HLEN', batches) and 'workers or batches'
      or put_off > 0 and redis.call('EXISTS', deferred) == 0 and 'deferred'
      or unfinished > put_off and leased + redis.call('ZCARD', line) == 0 and 'line'
      or unfinished > 0 and redis.call('EXISTS', seen) == 0 and 'seen'
    for name, size in pairs(sizes()) do
      lost = lost or size < (tonumber(redis.call('HGET', meta, name)) or 0) and name
    end
  end
  return lost and redis.error_reply('DAMAGED ' .. lost) or nil
end

--- Finished, unfinished and deferred requests, and the pages among the first.
---@return integer[]
local function counts()
  local values = redis.call('HMGET', meta, 'finished', 'unfinished', 'deferred', 'pages')
  return { tonumber(values[1]) or 0, tonumber(values[2]) or 0, tonumber(values[3]) or 0, tonumber(values[4]) or 0 }
end

-- The start of every script. docs/shared-crawl.md describes the keys, which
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

--- Finished, unfinished and deferred requests, and the pages among the first.
---@return integer[]
local function counts()
  local values = redis.call('HMGET', meta, 'finished', 'unfinished', 'deferred', 'pages')
  return { tonumber(values[1]) or 0, tonumber(values[2]) or 0, tonumber(values[3]) or 0, tonumber(values[4]) or 0 }
end

-- One member's visit to one host: it renews its lease, trades news, and takes
-- the turns that are its own. Times are microseconds on Redis's clock.
--
-- KEYS: the state and the log, as docs/design/redis.md describes them.
-- ARGV: a call as JSON, then the member's new sightings.
-- Returns a reply as JSON, then the age and text of each sighting by others.
-- The call and the reply are the types of those names in script.go.

---@class Member
---@field id string
---@field since number when it joined: the earliest leads
---@field expires number
---@field served number when it last had a turn: the earliest is next
---@field back number when it will call again unasked
---@field number number of its latest call
---@field waiting number
---@field in_flight number
---@field floor number
---@field cap number

local FIELDS = { 'since', 'expires', 'served', 'back', 'number', 'waiting', 'in_flight', 'floor', 'cap' }
local SLACK = 2000 -- how late timers fire
local LONG_FLOOR = 100e3
local IDLE_LIFE = 600e6

local state_key, log_key = KEYS[1], KEYS[2]
---@type table<string, any>
local call = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
---@type number
local now = clock[1] * 1e6 + clock[2]

---@param n number
---@return string
local function whole(n) return string.format('%.0f', n) end

---@param m Member
local function save(m)
  local values = {}
  for i, field in ipairs(FIELDS) do values[i] = whole(m[field]) end
  redis.call('HSET', state_key, '@' .. m.id, table.concat(values, ' '))
end

---@param m Member
local function wake(m)
  -- An ACL may forbid channels; members also poll.
  redis.pcall('PUBLISH', call.channel .. string.match(m.id, '^[^.]*'), m.id)
end

-- Read the state, and drop members whose lease has run out.
---@type table<string, string>, Member[], Member
local state, others, me = {}, {}, { id = call.id, since = now, served = now, number = 0 }
local stored = redis.call('HGETALL', state_key)
for i = 1, #stored, 2 do
  local name, value = stored[i], stored[i + 1]
  if string.sub(name, 1, 1) == '@' then
    local m, n = { id = string.sub(name, 2) }, 0
    for word in string.gmatch(value, '%S+') do
      n = n + 1
      m[FIELDS[n] or n] = tonumber(word)
    end
    if m.expires <= now then
      redis.call('HDEL', state_key, name)
    elseif m.id == call.id then
      me = m
    else
      others[#others + 1] = m
    end
  else
    state[name] = value
  end
end
local repeated = call.number <= me.number
me.number, me.expires = call.number, now + call.lease
me.waiting, me.in_flight, me.floor, me.cap = call.waiting, call.in_flight, call.floor, call.cap

---@param a Member
---@param b Member
---@param field string
---@return boolean
local function before(a, b, field) return a[field] < b[field] or (a[field] == b[field] and a.id < b.id) end

---@type Member, Member[]
local leader, queue = me, {}
local in_flight, floor, cap = me.in_flight, me.floor, me.cap
for _, m in ipairs(others) do
  in_flight, floor, cap = in_flight + m.in_flight, math.max(floor, m.floor), math.min(cap, m.cap)
  if before(m, leader, 'since') then leader = m end
  if m.waiting > 0 then queue[#queue + 1] = m end
end

-- Trade sightings. A newcomer starts at the end of the log.
---@type string[]
local result = { '' }
local epoch, logged, unseen = state.epoch or whole(now), tonumber(state.logged) or 0, 0
if call.epoch == epoch and call.cursor < logged then
  for _, entry in ipairs(redis.call('LRANGE', log_key, whole(call.cursor - logged), -1)) do
    local time, id, sighting = string.match(entry, '^(%d+) (%S+) (.*)$')
    if id and id ~= me.id then
      unseen = unseen + 1
      result[2 * unseen], result[2 * unseen + 1] = whole(now - time), sighting
    end
  end
end
if #ARGV > 1 and #others > 0 and not repeated then
  local entries = {}
  for i = 2, #ARGV do entries[i - 1] = whole(now) .. ' ' .. me.id .. ' ' .. ARGV[i] end
  redis.call('RPUSH', log_key, unpack(entries))
  redis.call('LTRIM', log_key, -call.log_length, -1)
  redis.call('PEXPIRE', log_key, whole(2 * call.lease / 1000))
  logged = logged + #entries
  if leader ~= me then wake(leader) end
end

-- A new leader takes up the stored pace before it may change it.
local pace = call.pace
if state.delay and not (leader == me and call.leading) then
  pace = { delay = tonumber(state.delay), concurrency = tonumber(state.concurrency), limit = state.limit, reason = state.reason }
end
local gap = math.max(pace.delay, floor)
cap = math.max(math.min(cap, pace.concurrency), 1)

-- Every request in flight, and every answer not yet seen, may have spent part
-- of what the rate-limit headers allow. With nothing left, one goes alone to
-- ask, but only from a member that knows of no pause and is up to date.
local my_cap = cap
if call.allowance >= 0 then
  my_cap = math.min(cap, math.max(call.allowance - unseen, unseen == 0 and 1 or 0))
end

local paused = tonumber(state.paused) or 0
if call.pause > 0 then paused = math.max(paused, now + call.pause) end
local sent = math.min(tonumber(state.sent) or 0, now) -- the clock may have been set back
local beat = math.min(tonumber(state.beat) or 0, now) -- when that turn was due
local jitter = tonumber(state.jitter) or 1
-- A new connection delays one arrival, which would shorten the gap that the
-- server sees next. Under a short floor, making up for that costs too much pace.
if call.arrived and floor >= LONG_FLOOR then sent = math.max(sent, now - call.arrived) end

---@return number
local function due() return math.max(beat + pace.delay * jitter, sent + floor, paused) end

-- Members take turns. One may pass those ahead only if it leaves them their
-- places and their time, so a silent member slows the rest but little.
---@type number, Member?
local ahead, first = 0, nil
for _, m in ipairs(queue) do
  if before(m, me, 'served') then ahead = ahead + 1 end
  if not first or before(m, first, 'served') then first = m end
end
local granted = 0
while me.waiting > 0 and in_flight + ahead < my_cap and due() + ahead * gap <= now do
  -- A turn taken a little late, as after a round trip, does not delay the next.
  beat = now - due() <= math.max(SLACK, pace.delay / 10) and due() or now
  sent, jitter, me.served = now, call.jitter, now
  granted, in_flight, ahead = granted + 1, in_flight + 1, #queue
  me.waiting, me.in_flight = me.waiting - 1, me.in_flight + 1
end
local turn, full = due() + ahead * gap, in_flight + ahead >= my_cap
me.back = full and me.expires or turn

if first then
  local passed = (me.waiting > 0 and ahead == 0) and 1 or 0
  if in_flight + passed < cap and first.back > math.max(due() + passed * gap, now) + SLACK then
    first.back = now
    save(first)
    wake(first)
  end
end

if call.leave then redis.call('HDEL', state_key, '@' .. me.id) else save(me) end
redis.call('HSET', state_key, 'epoch', epoch, 'logged', whole(logged),
  'delay', whole(pace.delay), 'concurrency', whole(pace.concurrency), 'limit', pace.limit, 'reason', pace.reason,
  'sent', whole(sent), 'beat', whole(beat), 'jitter', jitter, 'paused', whole(paused))
redis.call('PEXPIRE', state_key, whole((math.max(due() - now, 0) + IDLE_LIFE) / 1000))

result[1] = cjson.encode({
  granted = granted, turn = math.max(turn - now, 0), full = full, pause = math.max(paused - now, 0),
  pace = pace, gap = gap, concurrency = cap, members = #others + 1, leading = leader == me,
  elsewhere = in_flight - me.in_flight, epoch = epoch, cursor = logged,
})
return result

-- Each step that must be atomic in Redis. ARGV holds the caller's format, the step's name and its arguments.
-- KEYS always start with these. A step on records gets the three keys of their kind after them.
local head, counts, totals, ledger, by_user, users, changes = unpack(KEYS)
local ages = {['0'] = KEYS[8], ['1'] = KEYS[9], ['2'] = KEYS[10], ['3'] = KEYS[11]}
local MODEL_KEYS, ALL_KEYS = 11, 17
local news = KEYS[ALL_KEYS]
local record_ages, summaries, details = unpack(KEYS, ALL_KEYS + 1)
local call, steps = redis.call, {}

local function position()
  local found = call('HMGET', head, 'number', 'mark', 'format', 'last_feedback')
  return {found[1] or '0', found[2] or '', found[3] or '0', found[4] or '0'}
end

-- The first write brings an older store up to this format. Only format 1 has keys to rename.
local function upgrade()
  if position()[3] == ARGV[1] then return end
  local old_details, new_details, old_activity, activity_ages, new_activity = unpack(KEYS, MODEL_KEYS + 1)
  call('HSET', head, 'format', ARGV[1])
  for _, name in ipairs(call('HKEYS', old_activity)) do call('ZADD', activity_ages, string.match(name, '%d+'), name) end
  for old, new in pairs({[old_details] = new_details, [old_activity] = new_activity}) do
    if call('EXISTS', old) == 1 then call('RENAME', old, new) end
  end
end

-- Numbers travel as text throughout: Lua's own conversion costs more than the increments do.
-- Seven cells a call is fastest, since Redis reuses the memory of a command's first 32 arguments.
local function add_to_cells(step, places)
  local I, U, rest = 'INCRBY', 'u48', 1
  for a, b, c, d, e, f, g, after in string.gmatch(places, string.rep('([^ ]+) ', 7) .. '()') do
    call('BITFIELD', counts, I, U, a, step, I, U, b, step, I, U, c, step, I, U, d, step,
         I, U, e, step, I, U, f, step, I, U, g, step)
    rest = after
  end
  for place in string.gmatch(string.sub(places, rest), '[^ ]+') do call('BITFIELD', counts, I, U, place, step) end
end

local function add_to_totals(words)
  local arguments = {}
  for word in string.gmatch(words, '%S+') do arguments[#arguments + 1] = word end
  if #arguments > 0 then call('BITFIELD', totals, unpack(arguments)) end
end

local function write_record(key, time, summary, detail)
  if summary == '' then
    call('ZREM', record_ages, key)
    call('HDEL', summaries, key)
  else
    call('ZADD', record_ages, time, key)
    call('HSET', summaries, key, summary)
  end
  if detail == '' then call('HDEL', details, key) else call('HSET', details, key, detail) end
end

-- It sorts after every earlier record, whatever the caller's clock says.
local function add_to_history(key, time, summary, detail)
  local latest = tonumber(call('ZRANGE', record_ages, -1, -1, 'WITHSCORES')[2] or 0)
  write_record(key, string.format('%.17g', math.max(tonumber(time), latest + 1e-6)), summary, detail)
end

-- After the lessons comes the swap's record in the history, if it has one.
function steps.swap(kept, mark, key, user, time, totals_words,
                    old, old_pool, old_step, old_places, new, new_pool, new_step, new_places, ...)
  local now = position()
  local held = call('HGET', ledger, key) or ''
  -- A swap that is in the history already is a retry whose first answer was lost.
  if ... and call('HEXISTS', summaries, (...)) == 1 then return {now[1], 'unknown'} end
  if held ~= old then
    -- So is one whose new lesson is there already.
    return (new ~= '' and held == new) and {now[1], 'unknown'} or false
  end
  -- A full Redis refuses only a script's first write, and never a deletion. So learning fails
  -- whole, while forgetting and expiry still work.
  local is_full = false
  if new ~= '' then
    call('HSET', ledger, key, new)
  else
    -- The stream of changes and the history each hold a copy of the lesson, which would free no memory.
    is_full = type(redis.pcall('HSET', head, 'touched', 1)) == 'table'
    if is_full then kept = '16' end
    call('HDEL', ledger, key)
  end
  if old ~= '' then
    call('ZREM', ages[old_pool], key)
    add_to_cells(old_step, old_places)
  end
  if new ~= '' then
    call('ZADD', ages[new_pool], time, key)
    add_to_cells(new_step, new_places)
    if tonumber(time) > tonumber(now[4]) then call('HSET', head, 'last_feedback', time) end
  end
  add_to_totals(totals_words)
  if ... and not is_full then add_to_history(...) end
  if user ~= '' and old == '' then
    call('ZADD', by_user, 0, key)
    call('HINCRBY', users, user, 1)
  elseif user ~= '' and new == '' then
    call('ZREM', by_user, key)
    if call('HINCRBY', users, user, -1) <= 0 then call('HDEL', users, user) end
  end
  if now[2] == '' then call('UNLINK', changes) end
  local number = string.format('%d', call('HINCRBY', head, 'number', 1))
  call('HSET', head, 'mark', mark)
  upgrade()
  call('XADD', changes, 'MAXLEN', '~', kept, number .. '-0', 'follows', now[2], 'mark', mark, 'old', old, 'new', new)
  return {number, now[2]}
end

-- Swaps of `width` arguments each that only add lessons. They come without their places: `cells` has each
-- place once, with the sum of its steps. So nothing is done unless all of the swaps are new.
function steps.add_lessons(cells, width, ...)
  local values, answers, KEY, HISTORY_KEY = {...}, {}, 3, 15
  width = tonumber(width)
  for at = 0, #values - 1, width do
    if call('HEXISTS', ledger, values[at + KEY]) == 1 then return false end
    if width >= HISTORY_KEY and call('HEXISTS', summaries, values[at + HISTORY_KEY]) == 1 then return false end
  end
  for at = 0, #values - 1, width do answers[#answers + 1] = steps.swap(unpack(values, at + 1, at + width)) end
  local I, U, rest = 'INCRBY', 'u48', 1
  for a, A, b, B, c, C, d, D, e, E, f, F, g, G, after in string.gmatch(cells, string.rep('([^ ]+) ', 14) .. '()') do
    call('BITFIELD', counts, I, U, a, A, I, U, b, B, I, U, c, C, I, U, d, D, I, U, e, E, I, U, f, F, I, U, g, G)
    rest = after
  end
  for place, step in string.gmatch(string.sub(cells, rest), '([^ ]+) ([^ ]+)') do
    call('BITFIELD', counts, I, U, place, step)
  end
  return answers
end

-- A write that works in a full Redis too.
function steps.touch()
  call('HDEL', head, 'touched')
  return call('HSET', head, 'touched', 1)
end

steps.position, steps.upgrade = position, upgrade

function steps.look(first_change, page, ...)
  local pools = {}
  for pool = 0, 3 do pools[pool + 1] = call('ZCARD', ages[tostring(pool)]) end
  local entries = first_change ~= '' and call('XRANGE', changes, first_change, '+', 'COUNT', page) or {}
  -- This changes nothing, and fails where writes are refused, as on a replica.
  local probe = redis.pcall('HDEL', head, 'no such field')
  return {position(), pools, ... and call('HMGET', ledger, ...) or {}, entries, type(probe) == 'table' and probe.err or ''}
end

function steps.lessons_of(after, before, page)
  local keys = call('ZRANGEBYLEX', by_user, after, before, 'LIMIT', 0, page)
  local next_page = #keys == tonumber(page) and '(' .. keys[#keys] or ''
  return {next_page, #keys > 0 and call('HMGET', ledger, unpack(keys)) or {}}
end

function steps.range(first, last)
  return {position(), call('GET', totals) or '', call('GETRANGE', counts, first, last)}
end

function steps.oldest(pool, keep, before, page)
  local most = math.min(tonumber(page), call('ZCARD', ages[pool]) - tonumber(keep))
  if most <= 0 then return {} end
  local keys = call('ZRANGEBYSCORE', ages[pool], '-inf', '(' .. before, 'LIMIT', 0, string.format('%d', most))
  return #keys > 0 and call('HMGET', ledger, unpack(keys)) or {}
end

-- The keys after ALL_KEYS hold a restored model, which now takes the live one's place.
function steps.adopt(overwrite, mark, ...)
  if position()[2] == mark then return 1 end
  if overwrite == '0' and call('EXISTS', ledger) == 1 then return 0 end
  local length_of = {hash = 'HLEN', string = 'STRLEN', zset = 'ZCARD', none = 'EXISTS'}
  for index, expected in ipairs({...}) do
    local key = KEYS[ALL_KEYS + index]
    if call(length_of[call('TYPE', key).ok], key) ~= tonumber(expected) then return -1 end
  end
  upgrade()
  for index = 1, MODEL_KEYS do
    call('UNLINK', KEYS[index])
    if call('EXISTS', KEYS[ALL_KEYS + index]) == 1 then call('RENAME', KEYS[ALL_KEYS + index], KEYS[index]) end
  end
  return 1
end

-- Returns how many old records are left for another call to drop.
function steps.put(keep, since, data, news_kept, ...)
  local values = {...}
  upgrade()
  for at = 1, #values, 4 do write_record(unpack(values, at, at + 3)) end
  if data ~= '' then call('XADD', news, 'MAXLEN', '~', news_kept, '*', 'data', data) end
  local excess = math.max(call('ZCARD', record_ages) - tonumber(keep), call('ZCOUNT', record_ages, '-inf', '(' .. since))
  if excess > 0 then
    local old = call('ZRANGE', record_ages, 0, string.format('%d', math.min(excess, 1000) - 1))
    call('ZREM', record_ages, unpack(old))
    call('HDEL', summaries, unpack(old))
    call('HDEL', details, unpack(old))
  end
  return excess - 1000
end

function steps.put_if(expected, data, news_kept, key, time, summary, detail)
  local held = call('HGET', summaries, key) or ''
  if held == expected then steps.put('2147483648', '0', data, news_kept, key, time, summary, detail) end
  return held == expected or held == summary
end

function steps.fetch(...)
  local rows = {}
  for at, key in ipairs({...}) do
    local time = call('ZSCORE', record_ages, key)
    rows[at] = time and {time, call('HGET', summaries, key), call('HGET', details, key)}
  end
  return rows
end

-- If the last record of the page before has changed since, those of the same time come again.
function steps.records_after(time, key, page)
  local is_there = tonumber(call('ZSCORE', record_ages, key) or 'no') == (tonumber(time) or false)
  local first = is_there and call('ZRANK', record_ages, key) + 1 or call('ZCOUNT', record_ages, '-inf', '(' .. time)
  local found = call('ZRANGE', record_ages, string.format('%d', first), string.format('%d', first + page - 1), 'WITHSCORES')
  local rows = {}
  for at = 1, #found, 2 do rows[#rows + 1] = {found[at], found[at + 1], call('HGET', summaries, found[at])} end
  return rows
end

-- Among the list entries of some ranks, newest first: how many match, and the keys of up to `most` after the first `skip`.
function steps.search_entries(first, last, skip, most, text, ...)
  local find, sub = string.find, string.sub
  local is_wanted, count, keys = {}, 0, {}
  for _, owner in ipairs({...}) do is_wanted[owner] = true end
  skip, most = tonumber(skip), tonumber(most)
  for _, key in ipairs(call('ZREVRANGE', record_ages, first, last)) do
    local space = find(key, ' ', 1, true)
    if (not ... or is_wanted[sub(key, space + 1)]) and (text == '' or find(sub(key, 1, space - 1), text, 1, true)) then
      count = count + 1
      if count > skip and #keys < most then keys[#keys + 1] = key end
    end
  end
  return {count, keys}
end

local format = position()[3]
if tonumber(format) > tonumber(ARGV[1]) then
  return redis.error_reply('FORMAT it has format ' .. format .. ', but this spamd reads up to ' .. ARGV[1] .. '; upgrade spamd')
end
return steps[ARGV[2]](unpack(ARGV, 3))

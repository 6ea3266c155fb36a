-- Tables that guard what is written to them, and the one order in which any table is walked.
local host = ...
local errors = host.errors
local metatable_of, next, type = debug.getmetatable, next, type

local values = { DEEPEST = 100 }
local DATA, ORIGIN, PATH = {}, {}, {}
local arrays = setmetatable({}, { __mode = "k" })
-- Lua cannot hold a null, so for a table that came from outside this has the keys that were null.
local nulls = setmetatable({}, { __mode = "k" })
local private_copy

-- The table that really holds the entries of `value`.
local function contents(value)
  local meta = metatable_of(value)
  if not meta then return value end
  local origin = meta[ORIGIN]
  if origin then
    local source, data = contents(origin), meta[DATA]
    for key, item in next, source do
      data[key] = type(item) == "table" and private_copy(item) or item
    end
    arrays[data], nulls[data], meta[ORIGIN], meta.__index = arrays[source], nulls[source], nil, data
  end
  return meta[DATA] or value
end
values.contents = contents

-- Lua cannot tell an empty array from an empty object, so arrays that came from outside are remembered.
function values.array(list)
  arrays[list] = true
  return list
end

function values.note_null(data, key)
  nulls[data] = nulls[data] or {}
  nulls[data][key] = true
end

-- A new table with the entries of both.
function values.merged(first, second)
  local both = {}
  for key, item in next, first do
    both[key] = item
  end
  for key, item in next, second or {} do
    both[key] = item
  end
  return both
end

local RANKS = { boolean = 1, number = 2, string = 3 }
local function before(left, right)
  local kind = type(left)
  if kind ~= type(right) then return RANKS[kind] < RANKS[type(right)] end
  if kind == "boolean" then return right and not left end
  return left < right
end

-- The array part in order, then the other keys sorted. Also gives the length of the array part.
local function keys_of(data)
  local keys, length, named, unordered, all_text = {}, 0, {}, {}, true
  while rawget(data, length + 1) ~= nil do
    length = length + 1
    keys[length] = length
  end
  for key in next, data do
    if not RANKS[type(key)] then
      unordered[#unordered + 1] = key
    elseif math.type(key) ~= "integer" or key < 1 or key > length then
      named[#named + 1], all_text = key, all_text and type(key) == "string"
    end
  end
  table.sort(named, not all_text and before or nil)
  table.move(named, 1, #named, length + 1, keys)
  return table.move(unordered, 1, #unordered, #keys + 1, keys), length
end
values.keys = keys_of

function values.pairs(value, keys)
  local data, position = contents(value), 0
  keys = keys or keys_of(data)
  return function()
    while position < #keys do
      position = position + 1
      local item = rawget(data, keys[position])
      if item ~= nil then return keys[position], item end
    end
  end,
    value,
    nil
end

-- The keys of a table that is JSON data, and whether it is an array.
function values.shape(data, path, depth)
  if depth > values.DEEPEST then
    errors.refuse("%s is not JSON data: it holds itself, or is nested too deeply", path)
  end
  local keys, length = keys_of(nulls[data] and values.merged(nulls[data], data) or data)
  if #keys == length then return keys, length > 0 or arrays[data] end
  for _, key in ipairs(keys) do
    if type(key) ~= "string" and math.type(key) ~= "integer" then
      errors.refuse("%s is not JSON data: it has a %s as a key", path, type(key))
    end
  end
  return keys, false
end

function values.check_scalar(value, path)
  local kind = type(value)
  if kind == "number" and value - value ~= 0 then
    errors.refuse("%s must be JSON data, got the number %s", path, value)
  end
  if not RANKS[kind] and value ~= nil then errors.refuse("%s must be JSON data, got %s", path, kind) end
  return value
end

-- A checked copy. Each table in it is passed through `wrap`.
local function copy(value, path, wrap, depth)
  if type(value) ~= "table" then return values.check_scalar(value, path) end
  local source, data = contents(value), {}
  local keys, is_array = values.shape(source, path, depth or 1)
  for _, key in ipairs(keys) do
    local item = source[key]
    if type(item) ~= "string" then
      item = copy(item, depth and depth > 4 and path or path .. "." .. key, wrap, (depth or 1) + 1)
    end
    data[key] = item
  end
  arrays[data], nulls[data] = is_array or nil, nulls[source]
  return wrap and wrap(data, path) or data
end
values.copy = copy

local function length_of(guarded) return #contents(guarded) end

local function guard(data, path, write, meta)
  meta = meta or {}
  meta[DATA], meta[PATH], meta.__newindex, meta.__len, meta.__metatable = data, path, write, length_of, "sealed"
  meta.__index = meta.__index or data
  return setmetatable({}, meta)
end

local function refuse_write(guarded, key)
  errors.refuse("%s is read-only; cannot set '%s'", metatable_of(guarded)[PATH], tostring(key))
end

-- `meta` may bring metamethods of its own.
function values.frozen(data, path, meta) return guard(data, path, refuse_write, meta) end

-- Frozen, and reading a field that `fields` does not list raises.
function values.record(data, path, fields)
  return values.frozen(data, path, {
    __index = function(_, key)
      if not fields[key] then errors.refuse("%s has no field '%s'", path, tostring(key)) end
      return data[key]
    end,
  })
end

local write_json
local function json_table(data, path) return guard(data, path, write_json) end

function write_json(guarded, key, value)
  local path = metatable_of(guarded)[PATH]
  if type(key) ~= "string" and math.type(key) ~= "integer" then
    errors.refuse("%s must be JSON data, and cannot have a %s as a key", path, type(key))
  end
  local meta = type(value) == "table" and metatable_of(value)
  if not (meta and meta.__newindex == write_json) then value = copy(value, path .. "." .. key, json_table) end
  contents(guarded)[key] = value
end

function values.new_var() return json_table({}, "var") end

local function read_through(guarded, key) return contents(guarded)[key] end

-- Each level is copied at its first use, so a large `var` costs an arm nothing. Its owner waits meanwhile.
function private_copy(var)
  return guard({}, metatable_of(var)[PATH], write_json, { [ORIGIN] = var, __index = read_through })
end
values.private_copy = private_copy

function values.set(words)
  local set = {}
  for word in string.gmatch(words, "%S+") do
    set[word] = true
  end
  return set
end

return values

-- What a section has of Lua's own library. Nothing in it reaches outside, or differs when a call is restored.
local host = ...
local errors, values, fibers = host.errors, host.values, host.fibers

local RISKY_STEPS = 1e8

local addresses, address_count = setmetatable({}, { __mode = "k" }), 0

-- Like tostring, with addresses that count up from one.
local function text_of(value)
  local kind, meta = type(value), debug.getmetatable(value)
  if (kind ~= "table" and kind ~= "function") or (meta and meta.__tostring) then return tostring(value) end
  if not addresses[value] then
    address_count, addresses[value] = address_count + 1, address_count + 1
  end
  return string.format("%s: 0x%08x", kind, addresses[value])
end

-- A pattern that backtracks runs no Lua, so its place is told beforehand.
local function watched(subject, pattern, ...)
  if type(subject) == "string" and type(pattern) == "string" then
    local _, repeats = string.gsub(pattern, "[*+?-]", "")
    if (#subject + 1.0) ^ (repeats + 1) > RISKY_STEPS then fibers.tell_place() end
  end
  return subject, pattern, ...
end

local strings = values.merged(string)
function strings.find(...) return string.find(watched(...)) end
function strings.match(...) return string.match(watched(...)) end
function strings.gmatch(...) return string.gmatch(watched(...)) end
function strings.gsub(...) return string.gsub(watched(...)) end
strings.dump = nil

function strings.format(form, ...)
  local items, count = { ... }, select("#", ...)
  for index = 1, count do
    local kind = type(items[index])
    if kind == "table" or kind == "function" then items[index] = text_of(items[index]) end
  end
  return string.format(form, table.unpack(items, 1, count))
end

local tables = values.merged(table)

function tables.concat(list, separator, from, to)
  errors.expect(list, "table", "the list of table.concat")
  local texts = {}
  from, to = from or 1, to or #list
  for index = from, to do
    local item = list[index]
    local meta = type(item) == "table" and debug.getmetatable(item)
    texts[index] = meta and meta.__tostring and tostring(item) or item
    if item == nil then break end
  end
  return table.concat(texts, separator, from, to)
end

-- Lua's own sort picks pivots at random, which would order equal items differently in a restored call.
function tables.sort(list, less)
  if less == nil then return table.sort(list) end
  local count, width = #list, 1
  local from, to = table.move(list, 1, count, 1, {}), {}
  while width < count do
    for start = 1, count, 2 * width do
      local middle, stop = math.min(start + width, count + 1), math.min(start + 2 * width, count + 1)
      local left, right = start, middle
      for index = start, stop - 1 do
        if right < stop and (left >= middle or less(from[right], from[left])) then
          to[index], right = from[right], right + 1
        else
          to[index], left = from[left], left + 1
        end
      end
    end
    from, to, width = to, from, 2 * width
  end
  table.move(from, 1, count, 1, list)
end

local maths =
  values.merged(math, { randomseed = function(seed, ...) return math.randomseed(seed or math.random(0), ...) end })

-- A jump cannot be caught.
local function caught(fiber, handler, ok, ...)
  fiber.protected = fiber.protected - 1
  if ok then return true, ... end
  local failure = ...
  if fiber.state.jump then error(failure, 0) end
  if handler then return false, (select(2, errors.try(handler, errors.explained(failure)))) end
  return false, errors.explained(failure)
end

local function protected(body, handler, ...)
  local fiber = fibers.current
  fiber.protected = fiber.protected + 1
  return caught(fiber, handler, errors.try(body, ...))
end

local functions = {
  _VERSION = _VERSION,
  assert = assert,
  error = error,
  ipairs = ipairs,
  next = host.order.next,
  pairs = host.order.pairs,
  select = select,
  tonumber = tonumber,
  tostring = text_of,
  type = type,
  xpcall = protected,
}

function functions.pcall(body, ...) return protected(body, nil, ...) end

function functions.getmetatable(value)
  if type(value) == "string" then return { __index = fibers.current.state.strings } end
  return getmetatable(value)
end

function functions.setmetatable(value, meta)
  if type(meta) == "table" and rawget(meta, "__gc") ~= nil then
    errors.refuse("a prompt cannot use __gc; use __close")
  end
  return setmetatable(value, meta)
end

return function()
  local globals = values.merged(functions)
  globals._G = globals
  for name, library in next, { string = strings, table = tables, math = maths, utf8 = utf8 } do
    globals[name] = values.merged(library)
  end
  return globals
end

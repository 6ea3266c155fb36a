-- What a section has of Lua's own library. Nothing in it reaches outside, or differs when a call is restored.
local host = ...
local errors, values, fibers = host.errors, host.values, host.fibers

local RISKY_STEPS = 1e8

local function copy_of(library, changes)
  local copy = {}
  for name, value in next, library do
    copy[name] = value
  end
  for name, value in next, changes or {} do
    copy[name] = value
  end
  return copy
end

-- A pattern that backtracks runs no Lua, so its place is told beforehand.
local function watched(subject, pattern, ...)
  if type(subject) == "string" and type(pattern) == "string" then
    local _, repeats = string.gsub(pattern, "[*+?-]", "")
    if (#subject + 1.0) ^ (repeats + 1) > RISKY_STEPS then fibers.tell_place() end
  end
  return subject, pattern, ...
end

local strings = copy_of(string)
function strings.find(...) return string.find(watched(...)) end
function strings.match(...) return string.match(watched(...)) end
function strings.gmatch(...) return string.gmatch(watched(...)) end
function strings.gsub(...) return string.gsub(watched(...)) end
strings.dump = nil

local tables = copy_of(table)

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
  copy_of(math, { randomseed = function(seed, ...) return math.randomseed(seed or math.random(0), ...) end })

-- Neither a jump nor running out of memory can be caught.
local function caught(fiber, handler, ok, ...)
  fiber.protected = fiber.protected - 1
  if ok then return true, ... end
  local failure = ...
  if fiber.state.jump or failure == errors.OUT_OF_MEMORY then error(failure, 0) end
  if handler then return false, (select(2, pcall(handler, errors.explained(failure)))) end
  return false, errors.explained(failure)
end

local function protected(body, handler, ...)
  local fiber = fibers.current
  fiber.protected = fiber.protected + 1
  return caught(fiber, handler, pcall(body, ...))
end

local addresses, address_count = setmetatable({}, { __mode = "k" }), 0

local functions = {
  _VERSION = _VERSION,
  assert = assert,
  error = error,
  ipairs = ipairs,
  select = select,
  tonumber = tonumber,
  type = type,
  xpcall = protected,
}

function functions.pcall(body, ...) return protected(body, nil, ...) end

function functions.next(value, key)
  return next(values.contents(errors.expect(value, "table", "the argument of next")), key)
end

function functions.pairs(value)
  local meta = debug.getmetatable(value)
  if meta and meta.__pairs then return meta.__pairs(value) end
  return values.pairs(errors.expect(value, "table", "the argument of pairs"))
end

function functions.tostring(value)
  local kind, meta = type(value), debug.getmetatable(value)
  if (kind ~= "table" and kind ~= "function") or (meta and meta.__tostring) then return tostring(value) end
  if not addresses[value] then
    address_count, addresses[value] = address_count + 1, address_count + 1
  end
  return string.format("%s: 0x%08x", kind, addresses[value])
end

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
  local globals = copy_of(functions, { string = copy_of(strings), table = copy_of(tables), math = copy_of(maths) })
  globals.utf8, globals._G = copy_of(utf8), globals
  return globals
end

-- The virtual files of one call. Nothing of them is recorded: a restored call writes them again.
local host = ...
local errors, values, memory, fibers = host.errors, host.values, host.memory, host.fibers
local find, sub = string.find, string.sub

local LONGEST_PATH, MOST_BYTES = 1024, 128 << 20
local DEVICES = values.set("CON PRN AUX NUL")

-- A file is a list of pieces until it is read, so that appending costs only what is added.
local files, total_bytes = {}, 0
local store = {}

local function refuse(...) errors.raise("store", ...) end

local function path_fault(path)
  if #path > LONGEST_PATH then return "is longer than 1024 bytes" end
  if find(path, "[%c\\]") then return "has a backslash or a control character" end
  if sub(path, 1, 1) == "/" then return "is not relative" end
  for segment in string.gmatch(path .. "/", "([^/]*)/") do
    if segment == "" then return "has an empty segment" end
    if find(segment, "[. ]$") then return "has a segment that ends in a dot or a space" end
    local stem = string.upper(string.match(segment, "^[^.]*"))
    if DEVICES[stem] or find(stem, "^COM[1-9]$") or find(stem, "^LPT[1-9]$") then return "has a Windows device name" end
  end
end

local function checked(path)
  local fault = path_fault(errors.expect(path, "string", "a store path"))
  if fault then refuse("the store path '%s' %s; write it like notes/a.md", sub(path, 1, 200), fault) end
  return path
end

local function text_of(text)
  return type(text) == "number" and tostring(text) or errors.expect(text, "string", "a file's text")
end

local function grow(bytes)
  if total_bytes + bytes > MOST_BYTES then
    errors.raise("quota", "the store is full at %d MiB; keep less in it", MOST_BYTES >> 20)
  end
  total_bytes = total_bytes + bytes
  memory.allow(bytes)
end

local function put(path, text)
  grow((text and #text or 0) - (files[path] and files[path].bytes or 0))
  files[path] = text and { text, bytes = #text }
end

local function whole(path)
  local file = files[path] or refuse("file not found in the store: %s", path)
  if file[2] then files[path] = { table.concat(file), bytes = file.bytes } end
  return files[path][1]
end

local function claim(path)
  local fiber = fibers.current
  while fiber.fanout do
    local writers = fiber.fanout.writers
    if (writers[path] or fiber.index) ~= fiber.index then
      refuse(
        "arms %d and %d of a fanout both write %s; give each a path of its own, or append",
        writers[path],
        fiber.index,
        path
      )
    end
    writers[path], fiber = fiber.index, fiber.parent
  end
end

local function line_number(value, default)
  if value == nil then return default end
  return math.tointeger(value) or errors.refuse("a line number must be a whole number, got %s", tostring(value))
end

-- Where each line starts is kept with the file, since arms often each read one range of it.
local function lines_of(path, from, to)
  if from == nil and to ~= nil then refuse("a range of %s has an end but no start; give both", path) end
  local text = whole(path)
  from, to = line_number(from, 1), line_number(to, math.maxinteger)
  if from < 1 or to < from then
    refuse("invalid line range for %s: it starts at 1 or later, and cannot end before its start", path)
  end
  local starts = files[path].starts
  if not starts then
    starts = { 1 }
    while starts[#starts] <= #text do
      starts[#starts + 1] = (find(text, "\n", starts[#starts], true) or #text + 1) + 1
    end
    files[path].starts = starts
  end
  local lines = {}
  for number = from, math.min(to, #starts - 1) do
    local line = sub(text, starts[number], starts[number + 1] - 2)
    lines[#lines + 1] = sub(line, -1) == "\r" and sub(line, 1, -2) or line
  end
  return lines, from
end

-- Tracks every position of the path that the pattern so far can reach, so nothing backtracks.
local function matches(pattern, path)
  local reached, index = { [1] = true }, 1
  while index <= #pattern and next(reached) do
    local token = string.match(pattern, "^%*%*/?", index) or sub(pattern, index, index)
    local following, open = {}, false
    for position = 1, #path + 1 do
      local after_slash = sub(path, position - 1, position - 1) == "/"
      if token == "*" or token == "**" then
        open = reached[position] or (open and (token == "**" or not after_slash))
        following[position] = open or nil
      elseif token == "**/" then
        following[position], open = reached[position] or (open and after_slash) or nil, open or reached[position]
      elseif reached[position] and sub(path, position, position) == token then
        following[position + 1] = true
      end
    end
    reached, index = following, index + #token
  end
  return reached[#path + 1]
end

function store.write(path, text)
  text = text_of(text)
  claim(checked(path))
  put(path, text)
end

function store.append(path, text)
  text = text_of(text)
  local file = files[checked(path)]
  if not file then return put(path, text) end
  grow(#text)
  file[#file + 1], file.bytes = text, file.bytes + #text
end

function store.read(path, from, to)
  if from == nil and to == nil then return whole(checked(path)) end
  return table.concat(lines_of(checked(path), from, to), "\n")
end

function store.read_numbered(path, from, to)
  local lines, first = lines_of(checked(path), from, to)
  local format = "%" .. #tostring(first + #lines - 1) .. "d| "
  for index, line in ipairs(lines) do
    lines[index] = string.format(format, first + index - 1) .. line
  end
  return table.concat(lines, "\n")
end

function store.exists(path) return files[checked(path)] ~= nil end

function store.glob(pattern)
  errors.expect(pattern, "string", "the pattern of store.glob")
  if pattern == "" or #pattern > LONGEST_PATH or find(pattern, "[%c\\]") then
    refuse("invalid glob pattern '%s'; write it like notes/*.md", sub(pattern, 1, 200))
  end
  local found, prefix = values.array({}), string.match(pattern, "^[^*]*")
  for path in next, files do
    if sub(path, 1, #prefix) == prefix and matches(sub(pattern, #prefix + 1), sub(path, #prefix + 1)) then
      found[#found + 1] = path
    end
  end
  table.sort(found)
  return found
end

function store.str_replace(path, old, new)
  local text = whole(checked(path))
  if text_of(old) == "" then refuse("the text to replace in %s is empty; give some", path) end
  local start, stop = find(text, old, 1, true)
  if not start then refuse("the text to replace was not found in %s", path) end
  if find(text, old, stop + 1, true) then
    refuse("the text to replace occurs more than once in %s; give more of it", path)
  end
  put(path, sub(text, 1, start - 1) .. text_of(new) .. sub(text, stop + 1))
end

function store.delete(path) put(checked(path), nil) end

local offered = {}
for name, operation in pairs(store) do
  offered[name] = function(...)
    fibers.give_way()
    return operation(...)
  end
end

return { direct = store, offered = offered }

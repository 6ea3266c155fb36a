-- JSON, which is all that crosses to the runtime. Null is nil, and is null again on the way out.
local host = ...
local errors, values = host.errors, host.values
local find, gsub, match, sub, byte = string.find, string.gsub, string.match, string.sub, string.byte

local json = {}

local ESCAPES =
  { ['"'] = '\\"', ["\\"] = "\\\\", ["\b"] = "\\b", ["\f"] = "\\f", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
local UNESCAPES = { ["/"] = "/" }
for character, escape in pairs(ESCAPES) do
  UNESCAPES[sub(escape, 2)] = character
end
for code = 0, 31 do
  ESCAPES[string.char(code)] = ESCAPES[string.char(code)] or string.format("\\u%04x", code)
end

local function quoted(text) return '"' .. gsub(text, '[\0-\31"\\]', ESCAPES) .. '"' end

local function encode(value, path, depth)
  local kind = type(value)
  if kind == "string" then return quoted(value) end
  if kind ~= "table" then return values.check_scalar(value, path) == nil and "null" or tostring(value) end
  local data = values.contents(value)
  local parts, is_array = values.shape(data, path, depth)
  for index = 1, #parts do
    local key = parts[index]
    local item = encode(data[key], path, depth + 1)
    parts[index] = is_array and item or quoted(tostring(key)) .. ":" .. item
  end
  return is_array and "[" .. table.concat(parts, ",") .. "]" or "{" .. table.concat(parts, ",") .. "}"
end

-- Compact, with keys sorted. `path` names the value if it is not JSON data.
function json.encode(value, path) return encode(value, path or "the value", 1) end

function json.as_text(value, path) return type(value) == "string" and value or json.encode(value, path) end

local function malformed() error("not JSON", 0) end

local function decode_escape(text, position)
  local unit = tonumber(match(text, "^u(%x%x%x%x)", position) or "", 16)
  if not unit then return UNESCAPES[sub(text, position, position)] or malformed(), position + 1 end
  local low = unit >> 10 == 0x36 and match(text, "^\\u([dD][c-fC-F]%x%x)", position + 5)
  if low then return utf8.char(0x10000 + (unit - 0xD800 << 10) + tonumber(low, 16) - 0xDC00), position + 11 end
  return utf8.char(unit >> 11 == 0x1B and 0xFFFD or unit), position + 5
end

local function decode_string(text, position)
  local parts = {}
  while true do
    local stop = find(text, '["\\\0-\31]', position) or malformed()
    parts[#parts + 1] = sub(text, position, stop - 1)
    if byte(text, stop) == 34 then return parts[2] and table.concat(parts) or parts[1], stop + 1 end
    if byte(text, stop) ~= 92 then malformed() end
    parts[#parts + 1], position = decode_escape(text, stop + 1)
  end
end

local function decode_word(text, position)
  local word, after = match(text, "^([%w.+-]*)()", position)
  if word == "true" or word == "false" then return word == "true", after end
  if word == "null" then return nil, after end
  local is_number = find(word, "^-?%d[%d.eE+-]*$") and not (find(word, "^-?0%d") or find(word .. " ", "%.%D"))
  return values.check_scalar(is_number and tonumber(word) or malformed(), "a number"), after
end

local function decode(text, position, depth)
  position = find(text, "%S", position) or malformed()
  local first = byte(text, position)
  if first == 34 then return decode_string(text, position + 1) end
  if first ~= 91 and first ~= 123 then return decode_word(text, position) end
  if depth == 0 then malformed() end
  local result, closing, key = first == 91 and values.array({}) or {}, first + 2, 0
  local inside = find(text, "%S", position + 1) or malformed()
  if byte(text, inside) == closing then return result, inside + 1 end
  repeat
    if first == 91 then
      key = key + 1
    else
      key, position = decode_string(text, match(text, '^%s*"()', position + 1) or malformed())
      position = match(text, "^%s*():", position) or malformed()
    end
    result[key], position = decode(text, position + 1, depth - 1)
    if result[key] == nil then values.note_null(result, key) end
    position = find(text, "%S", position) or malformed()
  until byte(text, position) ~= 44
  if byte(text, position) ~= closing then malformed() end
  return result, position + 1
end

-- What the runtime wrote.
function json.decode(text) return (decode(text, 1, math.maxinteger)) end

-- Any text. It is nil if the text is not JSON.
function json.parse(text)
  local ok, value, after = errors.try(decode, text, 1, values.DEEPEST)
  if ok and not find(text, "%S", after) then return value end
end

return json

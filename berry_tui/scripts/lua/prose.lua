-- Filling in the placeholders of prose.
local host = ...
local errors, json = host.errors, host.json
local find, sub = string.find, string.sub

local ESCAPED = { ["{"] = true, ["}"] = true, ["\\"] = true }

local function trimmed(text)
  text = string.gsub(text, "\u{A0}", " ")
  local start = find(text, "%S")
  return start and string.match(text, "^.*%S", start) or ""
end

local function resolve(path, globals)
  local function refuse(format, ...) errors.refuse("cannot fill in {{ %s }}: " .. format, sub(path, 1, 200), ...) end
  if path == "var" or path == "sys" then refuse("%s needs a key, as in {{ %s.KEY }}", path, path) end
  if path == "prose" or sub(path, 1, 6) == "prose." then refuse("prose cannot hold itself") end
  local value, reached = globals, nil
  for key in string.gmatch(path .. ".", "([^.]*)%.") do
    if key == "" then refuse("the path has an empty segment") end
    if type(value) ~= "table" then refuse("%s is a %s, which has no key '%s'", reached, type(value), key) end
    value = value[key]
    if value == nil then
      if reached then refuse("%s has no key '%s', or it is null", reached, key) end
      if key == "item" then refuse("item exists only in an arm of a fanout") end
      if key == "argv" then refuse("argv is nil, since the input is not JSON") end
      refuse("unknown global '%s'; set it first, or write \\{{ for plain braces", sub(key, 1, 200))
    end
    reached = reached and reached .. "." .. key or key
  end
  return json.as_text(value, "{{ " .. path .. " }}")
end

return function(text, globals)
  local parts, position = {}, 1
  while true do
    local mark = find(text, "[\\{]", position)
    parts[#parts + 1] = sub(text, position, (mark or 0) - 1)
    if not mark then return table.concat(parts) end
    local here, following = sub(text, mark, mark), sub(text, mark + 1, mark + 1)
    if here == "\\" and ESCAPED[following] then
      parts[#parts + 1], position = following, mark + 2
    elseif here == "{" and following == "{" then
      local close = find(text, "}}", mark + 2, true)
      if not close then
        errors.refuse("the prose has an unclosed {{; close it with }}, or write \\{{ for plain braces")
      end
      parts[#parts + 1], position = resolve(trimmed(sub(text, mark + 2, close - 1)), globals), close + 2
    else
      parts[#parts + 1], position = here, mark + 1
    end
  end
end

-- A prompt's `pairs` and `next`. Lua orders keys that are tables or functions by their addresses, which differ in a
-- restored call, so here they go by what they hold.
local host = ...
local errors, values = host.errors, host.values

local LOOKED_DEPTH = 4

local order = {}

local function has_address(value) return type(value) == "table" or type(value) == "function" end

local function looks(value, depth)
  if type(value) == "function" then return "function " .. debug.getinfo(value, "S").linedefined end
  if type(value) ~= "table" then return type(value) .. " " .. tostring(value) end
  local parts = {}
  for key, item in next, depth > 0 and values.contents(value) or {} do
    parts[#parts + 1] = looks(key, depth - 1) .. "=" .. looks(item, depth - 1)
  end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

-- Also says whether two entries look the same.
local function keys_of(data)
  local keys, texts, by_text, tied = values.keys(data), {}, {}, false
  while has_address(keys[#keys]) do
    local key = table.remove(keys)
    local text = looks(key, LOOKED_DEPTH) .. "=" .. looks(rawget(data, key), LOOKED_DEPTH)
    tied = tied or by_text[text] ~= nil
    texts[#texts + 1], by_text[text] = text, key
  end
  table.sort(texts)
  for _, text in ipairs(texts) do
    keys[#keys + 1] = by_text[text]
  end
  return keys, tied
end

function order.pairs(value)
  local meta = debug.getmetatable(value)
  if meta and meta.__pairs then return meta.__pairs(value) end
  local keys, tied = keys_of(values.contents(errors.expect(value, "table", "the argument of pairs")))
  if tied then errors.refuse("pairs cannot order keys that are tables or functions and look alike; use a list") end
  return values.pairs(value, keys)
end

function order.next(value, key)
  local data = values.contents(errors.expect(value, "table", "the argument of next"))
  local following, item = next(data, key)
  if not (has_address(key) or has_address(following)) then return following, item end
  if key ~= nil then errors.refuse("next cannot walk keys that are tables or functions; use pairs") end
  following = keys_of(data)[1]
  return following, rawget(data, following)
end

return order

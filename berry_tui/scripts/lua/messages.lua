-- Message lists. The runtime keeps a copy of the few that a fiber used last, so a round hands over only what is new.
local host = ...
local errors, values, json = host.errors, host.values, host.json

local KEPT_LISTS = 8
local ROLES = values.set("system user assistant tool")

local messages = {}

local methods = {}
function methods.append(list, record)
  errors.expect(list, "table", "the list (write list:user(text), with a colon)")[#list + 1] = record
  return list
end
function methods.system(list, content) return methods.append(list, { role = "system", content = content }) end
function methods.user(list, content) return methods.append(list, { role = "user", content = content }) end
function methods.assistant(list, content, calls)
  return methods.append(list, { role = "assistant", content = content, tool_calls = calls })
end
function methods.tool(list, content, id)
  return methods.append(list, { role = "tool", content = content, tool_call_id = id })
end

function messages.new() return setmetatable(values.array({}), { __index = methods }) end

local function refuse(position, format, ...) errors.refuse("messages[%d] " .. format, position, ...) end

local function equal(given, known)
  if given == known then return true end
  if type(given) ~= "table" or type(known) ~= "table" then return false end
  given = values.contents(given)
  for key, item in next, known do
    if not equal(given[key], item) then return false end
  end
  for key in next, given do
    if known[key] == nil then return false end
  end
  return true
end

local function content_bytes(content, position)
  if type(content) == "string" then return #content end
  if type(content) ~= "table" or #content == 0 then
    refuse(position, "content must be a string or a non-empty array of parts")
  end
  local bytes = 0
  for index, part in ipairs(content) do
    local kind = type(part) == "table" and part.type
    if kind == "text" and type(part.text) == "string" then
      bytes = bytes + #part.text
    elseif not (kind == "image_url" and type(part.image_url) == "table" and type(part.image_url.url) == "string") then
      refuse(
        position,
        "content part %d must be {type = 'text', text = …} or {type = 'image_url', image_url = {url = …}}",
        index
      )
    end
  end
  return bytes
end

local function calls_bytes(record, position, slots)
  local calls = record.tool_calls
  if calls == nil then return 0 end
  if record.role ~= "assistant" then refuse(position, "has tool_calls, which only an assistant record may have") end
  if type(calls) ~= "table" or (#calls == 0 and next(calls)) then refuse(position, "tool_calls must be an array") end
  for index, call in ipairs(calls) do
    -- A routine in a slot may take an input that is no table.
    local named = type(call) == "table" and type(call.id) == "string" and type(call.name) == "string"
    if not (named and (call.arguments == nil or type(call.arguments) == "table" or slots[call.name])) then
      refuse(position, "tool_calls[%d] must have a string id, a string name and a table of arguments", index)
    end
  end
  return #json.encode(calls)
end

-- A checked copy of a record, with its size.
local function entry_of(given, position, slots)
  if type(given) ~= "table" then refuse(position, "must be a table, got %s", type(given)) end
  local all = values.copy(given, "messages[" .. position .. "]")
  local record =
    { role = all.role, content = all.content, tool_calls = all.tool_calls, tool_call_id = all.tool_call_id }
  if not ROLES[record.role] then
    refuse(position, "has the role '%s'; use system, user, assistant or tool", tostring(record.role))
  end
  if record.role == "tool" and type(record.tool_call_id) ~= "string" then
    refuse(position, "is a tool record without a tool_call_id")
  end
  return { record = record, bytes = content_bytes(record.content, position) + calls_bytes(record, position, slots) }
end

function messages.reply_entry(record)
  return {
    record = values.copy(record, "the reply"),
    bytes = #record.content + (record.tool_calls and #json.encode(record.tool_calls) or 0),
  }
end

local function shared_length(list, offset, entries)
  for index = 1, #entries do
    local given, known = list[offset + index], entries[index].record
    local same = type(given) == "table"
      and given.role == known.role
      and given.tool_call_id == known.tool_call_id
      and (given.content == known.content or equal(given.content, known.content))
      and (given.tool_calls == known.tool_calls or equal(given.tool_calls, known.tool_calls))
    if not same then return index - 1 end
  end
  return #entries
end

-- The copy of this list, or of one that it mostly repeats, or else the one that was used longest ago.
local function copy_for(copies, list, offset)
  for _, copy in ipairs(copies) do
    if copy.list == list then return copy, shared_length(list, offset, copy.entries) end
  end
  local oldest = copies[1]
  for _, copy in ipairs(copies) do
    local shared = shared_length(list, offset, copy.entries)
    if shared * 2 > #copy.entries then return copy, shared end
    if copy.used < oldest.used then oldest = copy end
  end
  if #copies < KEPT_LISTS then
    oldest = { number = #copies + 1, entries = {}, used = 0 }
    copies[#copies + 1] = oldest
  end
  oldest.list = list
  return oldest, 0
end

-- Checks that calls and results pair up, going on from an earlier result: the ids in use and the size of the text.
local function check_order(entries, offset, earlier)
  local ids, open, asked_at, bytes = earlier.ids, 0, 0, earlier.bytes
  for index = earlier.length + 1, #entries do
    local record = entries[index].record
    bytes = bytes + entries[index].bytes
    if record.role == "tool" then
      if ids[record.tool_call_id] ~= true then
        refuse(
          offset + index,
          "answers '%s', which is no open call of the assistant record before it",
          record.tool_call_id
        )
      end
      ids[record.tool_call_id], open = "answered", open - 1
    elseif open > 0 then
      break
    elseif record.role == "system" then
      refuse(offset + index, "is a system record, which may only stand at the start")
    elseif record.tool_calls then
      for _, call in ipairs(record.tool_calls) do
        if ids[call.id] then refuse(offset + index, "repeats the tool call id '%s'", call.id) end
        ids[call.id], open, asked_at = true, open + 1, offset + index
      end
    end
  end
  if open > 0 then refuse(asked_at, "has a tool call that no tool record answers directly afterwards") end
  return { ids = ids, bytes = bytes, length = #entries }
end

local uses = 0

-- Checks a list. `send` of the result gives what the runtime lacks of it, and takes it that the runtime gets that.
-- `untouched` is the last result, if the list has only been appended to since.
function messages.prepare(list, copies, slots, untouched)
  if #list == 0 then errors.refuse("messages must be a non-empty array of records") end
  local system, offset = {}, 0
  while type(list[offset + 1]) == "table" and list[offset + 1].role == "system" do
    offset = offset + 1
    local content = entry_of(list[offset], offset, slots).record.content
    for _, part in ipairs(type(content) == "string" and { { text = content } } or content) do
      system[#system + 1] = part.text or refuse(offset, "is a system record, which can hold only text")
    end
  end
  local instructions = table.concat(system, "\n\n")
  local copy, kept
  if untouched then
    copy, kept = untouched.copy, #untouched.entries
  else
    copy, kept = copy_for(copies, list, offset)
  end
  local entries, added = table.move(copy.entries, 1, kept, 1, {}), values.array({})
  for position = offset + kept + 1, #list do
    entries[#entries + 1] = entry_of(list[position], position, slots)
    added[#added + 1] = entries[#entries].record
  end
  local earlier = copy.order and copy.order.length <= kept and copy.order or { ids = {}, bytes = 0, length = 0 }
  copy.order = nil
  local order = check_order(entries, offset, earlier)
  local function send()
    local changed = instructions ~= copy.instructions and instructions or nil
    uses = uses + 1
    copy.entries, copy.order, copy.instructions, copy.used = entries, order, instructions, uses
    return { list = copy.number, kept = kept, added = added, instructions = changed }
  end
  local tokens = (order.bytes + #instructions) // 4 + 4 * #list
  return { tokens = tokens, ids = order.ids, copy = copy, entries = entries, send = send }
end

return messages

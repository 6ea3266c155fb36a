-- The globals of one entry into a section. Entries share a Lua runtime, but no table that a prompt can change.
local host = ...
local errors, values, fibers = host.errors, host.values, host.fibers
local models, tools, turns = host.models, host.tools, host.turns

local LONGEST_LOG, MOST_LOGS = 256, 1024

local function timestamp(seconds) return os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(seconds)) end

local function new_sys(state, run)
  local fields = {
    when = timestamp(run.started),
    id = state.id,
    section_name = state.section.name,
    section_count = run.section_count,
    execution = run.execution,
    index = state.index,
  }
  return values.frozen(fields, "sys", {
    __index = function(_, key)
      local value = key == "now" and timestamp(fibers.now) or key == "model" and state.model or fields[key]
      return value or errors.refuse("unknown sys field '%s'", tostring(key))
    end,
  })
end

local function new_log(state)
  local count = 0
  return function(...)
    if select("#", ...) ~= 1 then errors.refuse("log takes exactly one string") end
    local text = errors.expect(..., "string", "the argument of log")
    if (utf8.len(text) or math.huge) > LONGEST_LOG then
      errors.refuse("log takes UTF-8 text of at most %d characters", LONGEST_LOG)
    end
    if string.find(text, "%c") or string.find(text, "\xC2[\x80-\x9F]") or string.find(text, "\xE2\x80[\xA8\xA9]") then
      errors.refuse("log takes no newlines or control characters")
    end
    count = count + 1
    if count > MOST_LOGS then
      errors.raise("quota", "the log budget of %d events for a section is used up", MOST_LOGS)
    end
    fibers.logs[#fibers.logs + 1] = state.section.name .. ": " .. text
  end
end

-- `var`, `prose`, `args` and `argv` are never really in the table, so that every use of them comes here.
local function guard(globals, state)
  local walk = state.walk
  return setmetatable(globals, {
    __metatable = "sealed",
    __index = function(_, name)
      if name == "var" then return walk.var end
      if name == "args" or name == "argv" then
        turns.args_read = true
        return walk[name]
      end
      if name == "prose" then
        state.prose = state.prose or host.prose(state.block.prose, globals)
        return state.prose
      end
    end,
    __newindex = function(_, name, value)
      if name == "argv" and state.section.level == 1 then
        walk.argv = value
      elseif name == "var" then
        errors.refuse("var cannot be assigned; set its fields, as in var.name = …")
      elseif name == "prose" or name == "argv" then
        errors.refuse("%s is read-only; assign to another name", name)
      else
        rawset(globals, name, value)
      end
    end,
  })
end

return function(state, run)
  local globals = host.base()
  state.strings = globals.string
  globals.item, globals.sys, globals.log = state.item, new_sys(state, run), new_log(state)
  globals.models, globals.tools = models.for_section(state), tools.for_section(state)
  globals.messages, globals.compactors = { new = host.messages.new }, { fail = models.fail }
  globals.untrusted, globals.user_input, globals.store = tools.untrusted, turns.user_input, {}
  for name, operation in next, host.store.offered do
    globals.store[name] = operation
  end
  if turns.source == "port" then globals.ui = models.ui end
  if run.offers_input then
    globals.input = { ask = turns.user_input, connected = function() return turns.source ~= nil end }
  end
  return guard(globals, state)
end

-- Failures of host calls. A prompt catches them as tables that also behave like their message.
local errors = { OUT_OF_MEMORY = "not enough memory" }

local Error = { __metatable = "error" }
function Error.__tostring(self) return self.message end
function Error.__concat(left, right) return tostring(left) .. tostring(right) end
function Error.__index(_, key)
  local method = string[key]
  return method and function(self, ...) return method(self.message, ...) end
end

local HINTS = {
  ["(field 'bind')"] = "models.bind is removed. Declare the role in the frontmatter, with its text as the description "
    .. "and its constraints as keywords and min_context, then select it by its label:\n"
    .. "models:\n  analyst:\n    keywords: [no-thinking]\n    description: careful analysis\n\nmodels.default('analyst')",
  ["(global 'tasks')"] = "Berry has no `tasks`; run sections side by side with fanout.",
  ["(global 'print')"] = "Use log(text).",
  ["(global 'input')"] = "input.ask() needs promptforge/user-input under `capabilities`.",
}

function errors.new(kind, message, fields)
  local made = fields or {}
  made.kind, made.message = kind, message
  return setmetatable(made, Error)
end

function errors.is(value) return debug.getmetatable(value) == Error end

function errors.raise(kind, format, ...) error(errors.new(kind, string.format(format, ...)), 0) end

-- A mistake in the prompt's own code.
function errors.refuse(format, ...) errors.raise("lua", format, ...) end

local function unless_fatal(ok, ...)
  if not ok and ... == errors.OUT_OF_MEMORY then error(..., 0) end
  return ok, ...
end

-- Like pcall, but running out of memory is never caught.
function errors.try(body, ...) return unless_fatal(pcall(body, ...)) end

function errors.expect(value, wanted, what)
  if type(value) ~= wanted then errors.refuse("%s must be a %s, got %s", what, wanted, type(value)) end
  return value
end

-- One of Lua's own messages, with advice where it is about something that prompts do not have.
function errors.explained(message)
  local hint = type(message) == "string" and HINTS[string.match(message, "a nil value (%b())$")]
  return hint and message .. ". " .. hint or message
end

function errors.listed(names) return #names > 0 and table.concat(names, ", ") or "none" end

return errors

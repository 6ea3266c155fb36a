-- Turns of a chat. A failure that the prompt does not catch would lose the conversation, so a loop's is held back:
-- if the prompt goes on to wait for the person, only the turn has failed, and if it tries anything else it is raised.
local host = ...
local errors, values, fibers = host.errors, host.values, host.fibers

local NOBODY = "User input is unavailable in this host; continue without it."
local STOPPED = values.set("cancelled interrupted")
local PASSING = values.set("completion empty_model_reply tool tool_loop_exhausted out_of_scope_tool cancelled")

-- `source` is "port" in a chat, "request" when the person can be asked, and nil with nobody there.
local turns = {}
local talking = false

function turns.failure(kind, lead, problem)
  if problem.code == "interrupted" then turns.interruption = problem end
  local stopped = STOPPED[problem.code]
  return errors.new(
    stopped and "cancelled" or kind,
    stopped and problem.message or lead .. problem.message,
    { code = problem.code }
  )
end

-- Raises unless more work may start. None does between an interruption and the person's next message.
function turns.check()
  fibers.require_yieldable("a model, a tool or a fanout")
  if turns.held then error(turns.held, 0) end
  if turns.interruption then error(turns.failure("cancelled", "", turns.interruption), 0) end
end

-- Runs a model loop.
function turns.shielded(loop)
  local fiber = fibers.current
  turns.replied = turns.replied or not fiber.arm
  if not talking or turns.held or fiber.arm or fiber.protected > 0 then return loop() end
  local ok, failure = pcall(loop)
  if ok then return end
  if not (errors.is(failure) and PASSING[failure.kind]) then error(failure, 0) end
  failure.line, failure.section = fibers.line_of(coroutine.running()), fiber.state.section.heading
  turns.held = failure
end

function turns.user_input(...)
  if select("#", ...) > 0 then errors.refuse("user_input takes no arguments") end
  if not turns.source then return NOBODY, false end
  local held, source = turns.held or {}, fibers.current.arm and "request" or turns.source
  turns.held, turns.interruption = nil, nil
  -- The message that opened a chat is both `args` and the first input, unless the prompt has answered it already.
  local ending = { code = held.code or held.kind, message = held.message, answered = turns.args_read and turns.replied }
  local text, problem = fibers.wait("receive", source, ending)
  if problem then error(turns.failure("input", "", problem), 0) end
  if not text then return NOBODY, false end
  if source == "port" then
    talking = true
    host.models.rebind()
  end
  return text, true
end

return turns

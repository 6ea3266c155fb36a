-- Running one section for each member of a collection, a few at a time.
local host = ...
local errors, values, memory, fibers, turns = host.errors, host.values, host.memory, host.fibers, host.turns

local LIVE_ARMS = 8
local EXHAUSTED = "(no result: the tool loop was exhausted)"

local function members_of(collection)
  local data = values.contents(errors.expect(collection, "table", "the collection of fanout"))
  local members, length = values.keys(data)
  if #members == 0 then errors.refuse("the collection of fanout is empty; check for that before the call") end
  for index, key in ipairs(members) do
    if type(key) == "table" or type(key) == "function" then
      errors.refuse("the collection of fanout has a %s as a key", type(key))
    end
    local value = values.copy(data[key], "fanout member " .. tostring(key))
    if index > length then
      members[index] = { key = key, value = value }
    else
      members[index] = value
    end
  end
  return members
end

local function text_of(result) return result.text end
local function joined(left, right) return tostring(left) .. tostring(right) end

local function new_result(text, member, exhausted)
  local fields = { text = text, item = member, ok = not exhausted, exhausted = exhausted }
  return values.frozen(fields, "a fanout result", { __tostring = text_of, __concat = joined })
end

-- Ends an arm, with the arms of any fanout that it waits for.
local function close(arm, outcome)
  fibers.finish(arm)
  arm.fanout.live[arm.index] = nil
  for _, inner in values.pairs(arm.waits_for and arm.waits_for.live or {}) do
    close(inner, { code = "cancelled", text = "Cancelled." })
  end
  while arm.state do
    memory.leave(arm.state)
    arm.state = arm.state.outer
  end
  fibers.forget(arm.arm)
  fibers.want(arm, "close", "", outcome)
end

-- `run_arm(member, index)` gives an arm's text.
return function(worker, collection, run_arm)
  local members, parent = members_of(collection), fibers.current
  turns.check()
  local fanout = { live = {}, writers = {} }
  local results, started, finished, failure = values.array({}), 0, 0, nil

  local function fail(arm, reason)
    failure = reason
    close(arm, { code = reason.kind == "cancelled" and "cancelled" or "arm_failed", text = tostring(reason) })
    for _, other in values.pairs(fanout.live) do
      close(other, { code = "cancelled", text = "Cancelled, since another arm failed." })
    end
    fibers.wake(parent)
  end

  local function start_next()
    started = started + 1
    local index, member = started, members[started]
    local arm = { fanout = fanout, parent = parent, index = index, protected = 0, copies = {} }
    arm.arm = fibers.want(
      parent,
      "open",
      worker.name .. " " .. index .. "/" .. #members,
      member,
      function(_, problem) fail(arm, turns.failure("cancelled", "", problem)) end
    )
    fanout.live[index] = fibers.spawn(arm, function()
      local ok, text = errors.try(run_arm, values.copy(member, "item"), index)
      if not ok and not (errors.is(text) and text.kind == "tool_loop_exhausted") then return fail(arm, text) end
      results[index], finished = new_result(ok and text or EXHAUSTED, member, not ok), finished + 1
      parent.state.bytes = parent.state.bytes + #results[index].text
      close(arm, { text = results[index].text })
      if started < #members then
        start_next()
      elseif finished == #members then
        fibers.wake(parent)
      end
    end)
  end

  for _ = 1, math.min(LIVE_ARMS, #members) do
    start_next()
  end
  parent.waits_for = fanout
  coroutine.yield()
  parent.waits_for = nil
  if failure then error(failure, 0) end
  return results
end

-- The main walk and each arm is a fiber. They take turns in a fixed order, and wait by handing the runtime a want.
local host = ...
local errors, json, memory = host.errors, host.json, host.memory

local fibers = { wants = {}, logs = {} }
local WANT = '{"id":%d,"operation":"%s","arm":%d,"name":%s,"input":%s}'
local MOST_TURNS = 10000
local PLACE_SECONDS, HOOK_INSTRUCTIONS = 0.05, 1000

local string_meta = getmetatable("")
local ready, first, last = {}, 1, 0
local listeners, want_count = {}, 0
local waiting, resting, turns_given = {}, {}, 0
local place_due, told = 0, nil

-- Strings have one metatable, so their methods follow the section that is running.
function fibers.switch_to(state)
  fibers.current.state = state
  memory.charge_to(state)
  string_meta.__index = state and state.strings or string
end

function fibers.wake(fiber)
  last = last + 1
  ready[last] = fiber
end

function fibers.spawn(fiber, body)
  fiber.thread = coroutine.create(body)
  fibers.wake(fiber)
  return fiber
end

function fibers.run()
  place_due, told = os.clock() + PLACE_SECONDS, nil
  for _, fiber in ipairs(resting) do
    fibers.wake(fiber)
  end
  resting, turns_given = {}, 0
  memory.allow(0)
  while first <= last and not fibers.outcome do
    local fiber = ready[first]
    ready[first], first = nil, first + 1
    if not fiber.ended then
      fibers.current = fiber
      fibers.switch_to(fiber.state)
      local ok, failure = coroutine.resume(fiber.thread)
      if not ok then error(failure, 0) end
    end
  end
  memory.charge_to(nil)
  host.allow_bytes(0)
end

-- Hand over a want. `listener` gets its outcome.
function fibers.want(fiber, operation, name, input, listener)
  local text = string.format(WANT, want_count + 1, operation, fiber.arm or 0, json.encode(name), json.encode(input))
  want_count = want_count + 1
  fibers.wants[#fibers.wants + 1], listeners[want_count] = text, listener
  return want_count
end

function fibers.forget(want) listeners[want] = nil end

function fibers.hear(want, value, problem)
  local listener = listeners[want]
  listeners[want] = nil
  if listener then listener(value, problem) end
end

-- A section that is called from a callback has a thread of its own, but the thread of the callback cannot yield.
function fibers.can_wait() return coroutine.isyieldable() and not fibers.current.in_callback end

function fibers.require_yieldable(what)
  if not fibers.can_wait() then
    errors.refuse("%s cannot wait inside a callback of a function such as string.gsub; call it outside", what)
  end
end

-- Gives the want's value, or nil and its problem.
function fibers.wait(operation, name, input)
  fibers.require_yieldable("a call to the host")
  local fiber, value, problem = fibers.current, nil, nil
  fibers.want(fiber, operation, name, input, function(...)
    value, problem = ...
    waiting[fiber] = nil
    fibers.wake(fiber)
  end)
  waiting[fiber] = true
  coroutine.yield()
  return value, problem
end

function fibers.finish(fiber)
  fiber.ended, waiting[fiber] = true, nil
end

-- An arm may poll the store for what another writes after its model has answered, so in the end it rests until then.
function fibers.give_way()
  if not fibers.can_wait() then return end
  turns_given = turns_given + 1
  if turns_given > MOST_TURNS and next(waiting) then
    resting[#resting + 1] = fibers.current
  elseif first <= last then
    fibers.wake(fibers.current)
  else
    return
  end
  coroutine.yield()
end

-- The innermost line of the prompt that `thread` is running.
function fibers.line_of(thread)
  for level = 0, 200 do
    local frame = debug.getinfo(thread, level, "l")
    if not frame then return nil end
    if frame.currentline > 0 then return frame.currentline end
  end
end

function fibers.place(heading, line) return string.format("%s:%s: in '%s'", fibers.file, line, heading) end

-- Time runs out by the worker being killed, which leaves nobody to ask where it was.
function fibers.tell_place()
  local state, line = fibers.current.state, fibers.line_of(coroutine.running())
  local place = state and line and fibers.place(state.section.heading, line)
  if place and place ~= told then
    told = place
    host.tell_place(place)
  end
end

local function watch()
  if os.clock() > place_due then
    place_due = os.clock() + PLACE_SECONDS
    fibers.tell_place()
  end
end

-- Like errors.try, but a failure comes with its line, since a thread keeps its stack.
function fibers.attempt(state, body)
  local fiber, thread = fibers.current, coroutine.create(body)
  local was_in_callback = fiber.in_callback
  state.thread, fiber.in_callback = thread, not fibers.can_wait()
  debug.sethook(thread, watch, "", HOOK_INSTRUCTIONS)
  local ok, result = coroutine.resume(thread)
  while ok and coroutine.status(thread) ~= "dead" do
    coroutine.yield()
    ok, result = coroutine.resume(thread)
  end
  fiber.in_callback = was_in_callback
  if ok then return true, result end
  if result == errors.OUT_OF_MEMORY then error(result, 0) end
  local line = fibers.line_of(thread)
  coroutine.close(thread)
  return false, result, line
end

return fibers

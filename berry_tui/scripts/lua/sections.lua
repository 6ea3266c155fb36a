-- Entering sections, and moving between them.
local host = ...
local errors, values, json, memory, fibers = host.errors, host.values, host.json, host.memory, host.fibers

local DEEPEST = 8
local JUMP = errors.new("lua", "jump")
-- A variable that is to be closed rules out tail calls, which would take the line of `return f()` off the stack.
local KEEP_LINES = "local berry_keeps_lines <close> = nil; "

local sections = {}
local run, chunk_name, entries = nil, "", 0

local function link(section)
  section.heading = string.rep("#", section.level) .. " " .. section.name
  for index, child in ipairs(section.children) do
    child.parent, child.index = section, index
    link(child)
  end
end

function sections.set_up(facts)
  run, chunk_name = facts, string.sub(string.match(fibers.file, "[^/]*$"), -50)
  link(run.title)
end

-- Whatever was raised, as an error that knows its section and line.
local function located(failure, state, line)
  if type(failure) == "string" then
    local name, own_line, rest = string.match(failure, "^([^\n]-):(%d+): (.*)$")
    if name == chunk_name then
      line, failure = math.tointeger(own_line), rest
    end
    failure = errors.new("lua", errors.explained(failure))
  elseif not errors.is(failure) then
    local meta = debug.getmetatable(failure)
    local ok, text = errors.try(meta and meta.__tostring and tostring or json.encode, failure)
    failure = errors.new("lua", ok and text or "an error of type " .. type(failure))
  end
  if not failure.section then
    failure.section, failure.line = state.section.heading, line or state.block.line
  end
  return failure
end

local function run_block(state, block, is_library)
  state.block, state.prose = block, nil
  local ok, result, line = fibers.attempt(state, function()
    if not block.compiled then
      local source = string.rep("\n", block.line - 1) .. KEEP_LINES .. block.code
      block.compiled = string.dump(assert(load(source, "=" .. chunk_name, "t")))
    end
    local value = load(block.compiled, "", "b", state.globals)()
    if value == nil or is_library then return nil end
    if type(value) == "table" or type(value) == "function" then
      errors.refuse("a block cannot return a %s; return a string, a number or a boolean", type(value))
    end
    return tostring(value)
  end)
  if state.jump then return nil end
  if not ok then error(located(result, state, line), 0) end
  return result
end

local function reachable(state)
  local found = state.caller and reachable(state.caller)
    or table.move(state.section.parent.children, 1, #state.section.parent.children, 1, {})
  for index = #found, 1, -1 do
    if found[index] == state.section or found[index].parent == state.section then table.remove(found, index) end
  end
  return table.move(state.section.children, 1, #state.section.children, #found + 1, found)
end

local function resolve(state, target, what)
  if state.section.level == 1 then
    errors.refuse("%s is not available under the title (H1); move it into a section", what)
  end
  local hashes, name = string.match(errors.expect(target, "string", "the target of " .. what), "^%s*(#+)%s+(.*%S)")
  if not hashes then errors.refuse("%s: '%s' is no heading; write it like '## Name'", what, target) end
  local match, headings = nil, {}
  for index, section in ipairs(reachable(state)) do
    headings[index] = section.heading
    if section.level == #hashes and section.name == name then
      if match then
        errors.refuse("%s: '%s' is ambiguous, on lines %d and %d; rename one", what, target, match.line, section.line)
      end
      match = section
    end
  end
  return match
    or errors.refuse(
      "%s: the section '%s' was not found from here; reachable: %s",
      what,
      target,
      errors.listed(headings)
    )
end

local enter

-- Runs `section` and those after it. Gives what one of them returns.
local function walk_from(section, walk)
  while section do
    local result, target = enter({ section = section, walk = walk })
    if target and target.parent == section then
      result, target = walk_from(target, walk), nil
    end
    if result then return result end
    section = target or section.parent.children[section.index + 1]
  end
end

local function nested(walk, what)
  if walk.depth >= DEEPEST then
    errors.refuse("%s: calls and fanouts may nest to a depth of %d, and no deeper", what, DEEPEST)
  end
  return { args = walk.args, argv = walk.argv, var = values.private_copy(walk.var), depth = walk.depth + 1 }
end

local function frozen_argv(argv) return values.copy(argv, "argv", values.frozen) end

local function add_control(globals, state)
  function globals.jump(target)
    if state.no_jump then errors.refuse("jump is not available in %s", state.no_jump) end
    state.jump = resolve(state, target, "jump")
    error(JUMP)
  end

  function globals.call(target, input)
    local section, walk = resolve(state, target, "call"), nested(state.walk, "call")
    if input ~= nil then
      walk.args = errors.expect(input, "string", "the input of call")
      walk.argv = frozen_argv(run.argv_of(input))
    end
    fibers.give_way()
    return walk_from(section, walk) or ""
  end

  function globals.list_from_section(target)
    local section = resolve(state, target, "list_from_section")
    if #section.items == 0 then
      errors.refuse("'%s' is not a list section: it must hold list items and nothing else", section.heading)
    end
    return values.copy(section.items, "items")
  end

  function globals.fanout(target, collection)
    local worker = resolve(state, target, "fanout")
    if #worker.items > 0 then
      errors.refuse("'%s' is a list section, which cannot be the worker of a fanout", worker.heading)
    end
    nested(state.walk, "fanout")
    return host.fanout(worker, collection, function(item, index)
      local walk = nested(state.walk, "fanout")
      local result, jumped = enter({ section = worker, walk = walk, caller = state, item = item, index = index })
      return jumped and walk_from(jumped, walk) or result or ""
    end)
  end
end

local function run_blocks(state)
  if run.library then
    state.no_jump = "the shared library"
    run_block(state, run.library, true)
    state.no_jump = nil
  end
  for _, handles in ipairs({ host.models.globals, host.tools.globals }) do
    for name, handle in next, handles do
      rawset(state.globals, name, handle)
    end
  end
  for _, block in ipairs(state.section.blocks) do
    local result = run_block(state, block)
    if result or state.jump then return result, state.jump end
  end
end

-- Gives what the section returns, or nil and the section that it jumps to.
function enter(state)
  state.id, state.outer, entries = entries, fibers.current.state, entries + 1
  state.globals = host.globals(state, run)
  add_control(state.globals, state)
  memory.enter(state)
  fibers.switch_to(state)
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      if failure == errors.OUT_OF_MEMORY then return end -- It stays, since it may be the one to name.
      memory.leave(state)
      fibers.switch_to(state.outer)
    end,
  })
  return run_blocks(state)
end

function sections.run(args)
  local walk = { args = args, argv = run.argv_of(args), var = values.new_var(), depth = 0 }
  local result = enter({ section = run.title, walk = walk })
  if result then return result end
  walk.argv = frozen_argv(walk.argv)
  return walk_from(run.title.children[1], walk)
end

return sections

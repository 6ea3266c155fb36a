-- The ways in: starting a prompt, feeding it one outcome, and ending it for lack of memory. Each reports in JSON.
local host = ...
local errors, values, json, fibers, turns = host.errors, host.values, host.json, host.fibers, host.turns

local RUN_KINDS =
  { empty_model_reply = "completion", tool_loop_exhausted = "tool", out_of_scope_tool = "tool", unbound_tool = "tool" }

local main = {}
local title

local function problem_of(failure)
  if not errors.is(failure) then failure = errors.new("lua", tostring(failure)) end
  if failure.kind == "cancelled" then
    return { code = tostring(failure.code or failure.kind), message = tostring(failure.message) }
  end
  local place = fibers.place(failure.section or title.heading, failure.line or title.line)
  return {
    code = RUN_KINDS[failure.kind] or tostring(failure.kind),
    message = place .. ": " .. tostring(failure.message),
  }
end

local function run_prompt(prompt, args)
  local store = host.store.direct
  if prompt.input_path ~= "" then
    -- A prompt with arguments needs its text for those, so its file comes as one more field.
    local fields = prompt.takes_json and json.parse(args)
    local file = not prompt.takes_json and args or type(fields) == "table" and fields[prompt.input_path]
    if file then store.write(prompt.input_path, json.as_text(file)) end
    turns.args_read = true
  end
  local text = host.sections.run(args)
  if turns.held then error(turns.held, 0) end
  local path = prompt.output_path
  return { text = text, file = path ~= "" and store.exists(path) and store.read(path) or nil }
end

local function report()
  local text = string.format('{"done":%s,"wants":[', fibers.outcome ~= nil) .. table.concat(fibers.wants, ",") .. "]"
  if fibers.logs[1] then text = text .. ',"logs":' .. json.encode(fibers.logs) end
  if fibers.outcome then text = text .. "," .. string.sub(json.encode(fibers.outcome), 2, -2) end
  fibers.wants, fibers.logs = {}, {}
  return text .. "}"
end

local function advance(now)
  fibers.now = now
  fibers.run()
  return report()
end

function main.start(source, file, input, now)
  local prompt, given = json.decode(source), json.decode(input)
  math.randomseed(tonumber(string.sub(given.seed, 1, 15), 16))
  title, fibers.file, turns.source = prompt.title, file, given.bindings.person
  host.tools.set_up(given.slots, string.sub(given.seed, -32))
  host.tools.outlasted = given.bindings.outlasts_tools
  host.models.set_up(prompt, given.bindings)
  host.sections.set_up({
    title = prompt.title,
    library = prompt.library,
    section_count = #prompt.title.children,
    started = now,
    execution = given.execution,
    offers_input = values.set(table.concat(prompt.capabilities, " "))["promptforge/user-input"],
    argv_of = function(args)
      if prompt.takes_json then return json.parse(args) end
      return { prose = args }
    end,
  })
  for _, name in ipairs(prompt.skipped) do
    fibers.logs[#fibers.logs + 1] = "The optional capability " .. name .. " is missing, and was skipped."
  end
  fibers.spawn({ protected = 0, copies = {} }, function()
    local ok, result = errors.try(run_prompt, prompt, given.args)
    host.allow_bytes(0)
    fibers.outcome = ok and { value = result } or { error = problem_of(result) }
  end)
  return advance(now)
end

function main.resume(want, failed, outcome, now)
  local value = json.decode(outcome)
  if failed then
    fibers.hear(want, nil, value)
  else
    fibers.hear(want, value)
  end
  return advance(now)
end

-- The section that was refused may have asked for little, so the one that is named is the one that took most.
function main.exhaust()
  local failure, state = errors.new("quota", host.memory.ADVICE), host.memory.greediest()
  if state then
    failure.section = state.section.heading
    failure.line = state.thread and fibers.line_of(state.thread) or state.section.line
  end
  fibers.wants, fibers.outcome = {}, { error = problem_of(failure) }
  return report()
end

return main

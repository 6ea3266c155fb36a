-- Roles, handles, and the two ways to run a model round.
local host = ...
local errors, values, json, fibers = host.errors, host.values, host.json, host.fibers
local messages, tools, turns = host.messages, host.tools, host.turns

local HANDLE_FIELDS = values.set("name label capabilities model_id description context thinking temperature max_tokens")

local models = { globals = {} }
local roles, bindings, default, max_rounds
-- For each handle, its role or raw model, and its options.
local choices = setmetatable({}, { __mode = "k" })

local function bound(choice) return choice.raw or bindings.roles[choice.label] end

local function new_handle(choice)
  local role = choice.raw and { keywords = {} } or roles[choice.label]
  local fields =
    { name = choice.label, label = choice.label, temperature = choice.temperature, max_tokens = choice.max_tokens }
  for _, word in ipairs(role.keywords) do
    if word == "thinking" or word == "no-thinking" then fields.thinking = word == "thinking" end
  end
  fields.capabilities = values.frozen(role.keywords, choice.label .. ".capabilities")
  function choice.refresh()
    local model = bound(choice) or {}
    fields.model_id, fields.context, fields.description = model.id, model.context, role.description or model.name
  end
  choice.refresh()
  local handle = values.record(fields, "the model handle " .. choice.label, HANDLE_FIELDS)
  choices[handle] = choice
  return handle
end

function models.set_up(prompt, first_bindings)
  roles, max_rounds, bindings = prompt.roles, prompt.max_rounds, first_bindings
  for label in pairs(roles) do
    models.globals[label] = new_handle({ label = label })
  end
end

-- The person may have chosen another model.
function models.rebind()
  bindings = fibers.wait("bind", "") or bindings
  for _, choice in pairs(choices) do
    choice.refresh()
  end
end

function models.ui()
  if fibers.can_wait() then models.rebind() end
  return { selected_model = bindings.current and bindings.current.id, workspace_root = bindings.folder }
end

local function declared(label, what)
  label = choices[label] and choices[label].label or errors.expect(label, "string", "the label given to " .. what)
  if not roles[label] then
    errors.refuse(
      "%s: '%s' is not a declared role; add it under `models` in the frontmatter. The roles are: %s",
      what,
      label,
      errors.listed(values.keys(roles))
    )
  end
  if not bindings.roles[label] then
    errors.raise("binding", "the role '%s' has no model. %s", label, bindings.unbound)
  end
  return label
end

local function options_of(label, options)
  local choice = { label = label }
  for key, value in values.pairs(errors.expect(options, "table", "the options of models.use")) do
    if key == "temperature" then
      choice[key] = type(value) == "number" and value >= 0 and value <= 2 and value
        or errors.refuse("temperature must be a number from 0 to 2, got %s", tostring(value))
    elseif key == "max_tokens" then
      choice[key] = type(value) == "number" and value >= 1 and math.tointeger(value)
        or errors.refuse("max_tokens must be a positive integer, got %s", tostring(value))
    else
      errors.refuse("models.use has no option '%s'; use temperature or max_tokens", tostring(key))
    end
  end
  return choice
end

local function selected(state, handle)
  local choice = choices[handle or state.selection or default or false]
  if not choice then
    errors.raise(
      "binding",
      "a model is required in section '%s'; call models.use or models.default first, or pass a handle",
      state.section.name
    )
  end
  if not choice.raw then declared(choice.label, "a round") end
  return choice
end

function models.note_dispatch(state)
  local choice = choices[state.selection or default or false]
  local model = choice and bound(choice)
  state.model = model and model.id or state.model
end

local function round(choice, request)
  request.role, request.model = not choice.raw and choice.label or nil, choice.raw and choice.raw.pinned
  request.temperature, request.max_tokens = choice.temperature, choice.max_tokens
  return (fibers.wait("round", "", request))
end

local function raise_empty(reply)
  local reason = reply.truncated and "length" or "stop"
  error(
    errors.new(
      "empty_model_reply",
      "the model's reply was empty (finish reason: " .. reason .. ")",
      { finish_reason = reason }
    ),
    0
  )
end

local function exhausted(reason)
  local message = "context exhausted ("
    .. tostring(reason)
    .. "): the messages do not fit the model's context window; "
    .. "send fewer, or use a larger model"
  error(errors.new("context_exhausted", message, { reason = reason }), 0)
end
models.fail = exhausted

local function infer(choice, text)
  turns.check()
  local reply = round(choice, { list = 0, kept = 0, added = { { role = "user", content = text } }, instructions = "" })
  if reply.error and reply.error.code == "context_overflow" then exhausted("provider") end
  if reply.error then error(turns.failure("completion", "", reply.error), 0) end
  if reply.calls[1] then
    errors.raise(
      "completion",
      "the model answered models.infer with a call to the tool '%s', but infer offers no tools; use models.loop",
      reply.calls[1].name
    )
  end
  if not string.find(reply.text, "%S") then raise_empty(reply) end
  return reply.text
end

local function overflow(compactor, reason)
  compactor(reason)
  errors.refuse("the compactor returned, but it must raise: the context is exhausted (%s)", reason)
end

-- Runs a reply's calls, and appends them with their results only if all succeed.
-- Says whether the list is otherwise as it was: a local tool's handler could have changed it.
local function answer_calls(state, list, record, faults, scope, ids)
  local results, new_ids, untouched = {}, {}, true
  for index, call in ipairs(record.tool_calls) do
    if not scope[call.name] then
      local message = "the model called the tool '"
        .. call.name
        .. "', which is not in scope; in scope: "
        .. errors.listed(scope)
      error(errors.new("out_of_scope_tool", message, { name = call.name }), 0)
    end
    if faults[index] ~= "" then
      errors.raise("completion", "the model's call to the tool '%s' is unusable. %s", call.name, faults[index])
    end
    -- Some servers number the calls of every reply from the start.
    if ids[call.id] or new_ids[call.id] or call.id == "" then
      call.id, untouched = call.id .. "_" .. #list .. "_" .. index, false
    end
    new_ids[call.id], untouched = true, untouched and not state.handlers[call.name]
  end
  for index, call in ipairs(record.tool_calls) do
    results[index] = {
      role = "tool",
      tool_call_id = call.id,
      content = json.as_text(tools.dispatch(state, call.name, call.arguments, true)),
    }
  end
  list[#list + 1] = record
  table.move(results, 1, #results, #list + 1, list)
  return untouched
end

local function loop(state, choice, list, compactor)
  local scope, offers = tools.in_scope(state)
  local untouched
  for number = 1, max_rounds do
    local prepared = messages.prepare(list, fibers.current.copies, tools.slots, untouched)
    local model = bound(choice)
    if model.context and prepared.tokens > model.context then overflow(compactor, "precheck") end
    turns.check()
    local request = prepared.send()
    request.tools, request.shown, state.model = offers, true, model.id
    local reply = round(choice, request)
    local record = { role = "assistant", content = reply.text, tool_calls = reply.calls[1] and reply.calls }
    if reply.error then
      if reply.error.code == "context_overflow" then overflow(compactor, "provider") end
      if reply.text ~= "" then list[#list + 1] = record end
      error(turns.failure("completion", "", reply.error), 0)
    end
    -- The runtime's copy has the reply at its end now.
    prepared.entries[#prepared.entries + 1] = messages.reply_entry(record)
    if record.tool_calls then
      untouched = answer_calls(state, list, record, reply.faults, scope, prepared.ids) and prepared
    else
      if not string.find(reply.text, "%S") then
        if number == 1 or reply.truncated then raise_empty(reply) end
        record.content = ""
      end
      list[#list + 1] = record
      return
    end
  end
  errors.raise(
    "tool_loop_exhausted",
    "the tool loop is exhausted: %d requests brought no final answer; raise max_tool_iterations",
    max_rounds
  )
end

local function split_handle(most, what, ...)
  local handle = choices[... or false] and ... or nil
  if select("#", ...) > most + (handle and 1 or 0) then
    errors.refuse(
      "%s got too many arguments, or a first one that is no model handle; models.get(label) gives one",
      what
    )
  end
  return handle, select(handle and 2 or 1, ...)
end

function models.for_section(state)
  local api = {}

  function api.default(label)
    local handle = models.globals[declared(label, "models.default")]
    if default and default ~= handle then
      errors.refuse(
        "the default model is '%s' already, and cannot change to '%s'; use models.use",
        default.label,
        handle.label
      )
    end
    default = handle
    return handle
  end

  function api.use(label, options, ...)
    if select("#", ...) > 0 then errors.refuse("models.use takes a label and a table of options, and no more") end
    label = declared(label, "models.use")
    state.selection = options == nil and models.globals[label] or new_handle(options_of(label, options))
    return state.selection
  end

  function api.get(label)
    if turns.source ~= "port" or type(label) ~= "string" or roles[label] then
      return models.globals[declared(label, "models.get")]
    end
    local model = bindings.current
    if not (model and (label == model.id or label == model.name)) then
      local problem
      model, problem = fibers.wait("bind", label)
      if problem then
        error(turns.failure("binding", "models.get: '" .. label .. "' is neither a role nor a model. ", problem), 0)
      end
    end
    return new_handle({ label = label, raw = model })
  end

  function api.infer(...)
    local handle, text = split_handle(1, "models.infer", ...)
    errors.expect(text, "string", "the text of models.infer")
    return infer(selected(state, handle), text)
  end

  function api.loop(...)
    local handle, list, compactor = split_handle(2, "models.loop", ...)
    errors.expect(list, "table", "the messages of models.loop")
    if compactor ~= nil then errors.expect(compactor, "function", "the compactor of models.loop") end
    local choice = selected(state, handle)
    turns.shielded(function() loop(state, choice, list, compactor or exhausted) end)
    return nil
  end

  return api
end

return models

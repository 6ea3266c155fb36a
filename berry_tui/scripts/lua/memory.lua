-- How much a prompt may keep. Its sections share one Lua runtime, so they share one pool, and running out ends the
-- prompt. Garbage must never decide that: a restored call may well collect it at other moments.
local host = ...
local errors, values = host.errors, host.values

local STATE_BYTES, MOST_STATES = 64 << 20, 8

local memory = { ADVICE = "out of memory: a section may use 64 MiB; keep less, or look for a loop that grows" }
local live, live_count, stored_bytes = {}, 0, 0
local spender, spent_from = nil, 0

-- Each live section adds its share to the pool, and the store comes on top.
function memory.allow(more_stored_bytes)
  stored_bytes = stored_bytes + more_stored_bytes
  host.allow_bytes(math.max(1, math.min(live_count, MOST_STATES)) * STATE_BYTES + stored_bytes)
end

function memory.enter(state)
  state.bytes, live[state.id], live_count = 0, state, live_count + 1
  memory.allow(0)
end

function memory.leave(state)
  live[state.id], live_count = nil, live_count - 1
  memory.allow(0)
end

-- Growth from now on is put down to `state`. That is only an estimate, so it decides nothing but who is named.
function memory.charge_to(state)
  local used = host.used_bytes() - stored_bytes
  if spender then spender.bytes = math.max(0, spender.bytes + used - spent_from) end
  spender, spent_from = state, used
end

function memory.greediest()
  memory.charge_to(nil)
  local found
  for _, state in values.pairs(live) do
    if not found or state.bytes > found.bytes then found = state end
  end
  return found
end

-- Lua collects garbage before it gives up on an object, but not on the buffer in which a library builds a string.
local function patient(build)
  return function(...)
    local ok, text, count = pcall(build, ...)
    if not ok and text == errors.OUT_OF_MEMORY then
      collectgarbage()
      ok, text, count = pcall(build, ...)
    end
    if not ok then error(text, 0) end
    if count then return text, count end
    return text
  end
end

local function with_patient(library, names)
  local copy = values.merged(library)
  for name in pairs(values.set(names)) do
    copy[name] = patient(library[name])
  end
  return copy
end

local plain_gsub, patient_gsub = string.gsub, patient(string.gsub)
string, table = with_patient(string, "rep format lower upper reverse"), with_patient(table, "concat")

function string.gsub(subject, pattern, replacement, most)
  -- A callback must not run twice.
  if type(replacement) == "function" then return plain_gsub(subject, pattern, replacement, most) end
  return patient_gsub(subject, pattern, replacement, most)
end

return memory

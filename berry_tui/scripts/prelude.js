// What a routine is handed, and `drive`, through which the engine feeds it. Nothing here is within a script's reach
// by name: the four files are the body of one function.

let now = 0;
let seed = "";
let declared = [];
let wants = [];
let wantCount = 0;
let ending = "";
const waiting = new Map();
const failedCalls = new WeakSet();

const SystemDate = globalThis.Date;
function Date(...parts) {
  if (!new.target) return new SystemDate(now).toString();
  return Reflect.construct(SystemDate, parts.length ? parts : [now], new.target);
}
Date.prototype = SystemDate.prototype;
Date.prototype.constructor = globalThis.Date = Date;
Date.parse = SystemDate.parse;
Date.UTC = SystemDate.UTC;
Date.now = () => now;
const performance = (globalThis.performance = { timeOrigin: 0, now: () => now - performance.timeOrigin });

// The generator is sfc32. Each character of the seed is stirred into its state.
let a = 1, b = 2, c = 3, counter = 0;
function randomBits() {
  const bits = (a + b + counter++) | 0;
  a = b ^ (b >>> 9);
  b = (c + (c << 3)) | 0;
  c = (((c << 21) | (c >>> 11)) + bits) | 0;
  return bits >>> 0;
}
Math.random = () => {
  if (!counter) for (const letter of seed + " ".repeat(16)) (a ^= letter.codePointAt(0)), randomBits();
  return ((randomBits() >>> 5) * 2 ** 26 + (randomBits() >>> 6)) / 2 ** 53;
};

function ask(operation, name, input) {
  wants.push(`{"id":${wantCount},"operation":"${operation}","name":${stringify(name)},"input":${input}}`);
  return wantCount++;
}

function want(operation, name, input) {
  const id = ask(operation, name, input);
  // Made now, the error knows the line of the call.
  const error = new Error();
  return new Promise((resolve, reject) => waiting.set(id, { resolve, reject, error }));
}

function callTool(name, input) {
  try {
    if (!declared.some((tool) => tool === name || (tool.endsWith(".*") && name.startsWith(tool.slice(0, -1))))) {
      throw new TypeError(`${name} is not one of this routine's tools; add it to \`tools\` in the frontmatter.`);
    }
    return want("call", name, toJson(input, `The input of ${name}`));
  } catch (error) {
    return Promise.reject(error);
  }
}

// Any name is a function, so that calling the wrong one can say what to do.
function toolsUnder(prefix, target) {
  return new Proxy(target, {
    get(_, key) {
      if (typeof key === "symbol") return undefined;
      const name = prefix + key;
      const known = declared.some((tool) => tool === name || tool.startsWith(`${name}.`));
      if (!known && (key in target || key === "then" || key === "toJSON")) return target[key];
      return toolsUnder(`${name}.`, (input) => callTool(name, input));
    },
  });
}

const context = {
  // `start` replaces this, except for a call that began in edition 0.
  receive: () => want("receive", "", "null"),
  emit: (value) => want("emit", "", toJson(value, "What is emitted")),
  sleep(seconds) {
    if (!Number.isFinite(seconds) || seconds < 0) {
      throw new TypeError(`context.sleep takes a number of seconds, 0 or more, not ${show(seconds, [null])}.`);
    }
    return want("sleep", "", seconds);
  },
};

function failWith(where, message, code = "script_error") {
  // The engine throws null when it has no room even for an error.
  if (message === "InternalError: out of memory" || message === "null") {
    message = `${message === "null" ? "threw null, or " : ""}ran out of memory; a call can use ${MEMORY_MIB} MiB.`;
    wants = [];
  } else if (message.startsWith("ReferenceError: could not load module")) {
    message = "a routine cannot import; call other routines through `tools`.";
  }
  ending ||= `"error":{"code":${stringify(code)},"message":${stringify(`${where}: ${shorten(message)}`)}}`;
}

function fail(thrown) {
  if (!(thrown instanceof Error)) return failWith(file, show(thrown));
  const message = thrown.name === "Error" && thrown.message ? `${thrown.message}` : `${thrown}`;
  failWith(place(thrown.stack), message, failedCalls.has(thrown) ? `${thrown.code}` : undefined);
}

async function run(input) {
  try {
    // The engine loads the routine under this name before any job runs.
    const routine = (await import("<input>")).default;
    if (typeof routine !== "function") throw "`export default` must be a function (input, tools, context).";
    const listed = {};
    for (const name of declared) listed[name] = callTool;
    const value = toJson(await routine(fromJson(input), toolsUnder("", listed), context), "The result");
    ending ||= `"value":${value}`;
  } catch (thrown) {
    fail(thrown);
  }
}

function start(path, tools, input, randomSeed, seconds, edition) {
  if (edition) (context.receive = receive), noticeRaces();
  file = path, declared = parse(tools), seed = randomSeed;
  now = performance.timeOrigin = Math.round(seconds * 1000);
  run(input);
}

function resume(id, failed, outcome, seconds) {
  now = Math.round(seconds * 1000);
  if (received(id, failed, outcome)) return;
  const waiter = waiting.get(id);
  if (!waiting.delete(id)) return failWith(file, "was given a result that it never asked for.", "replay_diverged");
  settle(waiter, failed, outcome);
}

function settle(waiter, failed, outcome) {
  if (!failed) return waiter.resolve(fromJson(outcome));
  failedCalls.add(waiter.error);
  waiter.reject(Object.assign(waiter.error, parse(outcome)));
}

// Gives null for a script that has neither ended nor anything to wait for.
function report() {
  withdrawSpareWants();
  if (!waiting.size && !fetching.length && !ending) return null;
  const parts = [ending ? `{"done":true,${ending},` : "{", '"wants":[', wants, '],"logs":[', takeLogs(), "]}"];
  wants = [];
  return parts.join("");
}

function failFromOutside(text) {
  failWith(place(text), text.split("\n")[0]);
}

const operations = [start, resume, report, failFromOutside];
const drive = (operation, ...values) => operations[operation](...values);

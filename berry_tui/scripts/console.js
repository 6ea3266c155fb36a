// `console`, and the wording of whatever a script throws.

const MOST_LOGS = 200;
const MOST_TEXT = 4000;
const MOST_ITEMS = 50;
const SHOWN_DEPTH = 4;

let file = "";
let logs = [];
let droppedLogs = 0;

function shorten(text) {
  return text.length > MOST_TEXT ? `${text.slice(0, MOST_TEXT)}… (${text.length - MOST_TEXT} more characters)` : text;
}

function place(stack) {
  const line = typeof stack === "string" && /<input>:(\d+)/.exec(stack);
  return line ? `${file}:${line[1]}` : file;
}

// `room` counts down the values still to be shown, so that a huge object costs no more than a large one.
function show(value, parents = [], room = { values: 1000 }) {
  room.values--;
  if (typeof value === "string") return parents.length ? stringify(shorten(value)) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Error) {
    return `${value.name}${value.code ? ` [${value.code}]` : ""}: ${value.message} (${place(value.stack)})`;
  }
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof RegExp) return String(value);
  if (parents.includes(value)) return "[Circular]";
  const kind = value.constructor?.name ?? "Object";
  if (parents.length > SHOWN_DEPTH) return `[${kind}]`;

  const inner = (item) => show(item, [...parents, value], room);
  const listed = Array.isArray(value) || value instanceof Set || (ArrayBuffer.isView(value) && "length" in value);
  const items = listed || value instanceof Map ? value : Object.keys(value);
  const shown = [];
  for (const item of items) {
    if (shown.length === MOST_ITEMS || room.values <= 0) {
      shown.push(`… ${(items.length ?? items.size) - shown.length} more`);
      break;
    }
    if (listed) shown.push(inner(item));
    else if (value instanceof Map) shown.push(`${inner(item[0])} => ${inner(item[1])}`);
    else {
      const property = Object.getOwnPropertyDescriptor(value, item);
      shown.push(`${/^[\w$]+$/.test(item) ? item : stringify(item)}: ${property.get ? "[Getter]" : inner(value[item])}`);
    }
  }
  const label = kind === "Object" || kind === "Array" ? "" : `${kind} `;
  return listed ? `${label}[${shown.join(", ")}]` : `${label}{${shown.join(", ")}}`;
}

function logger(prefix) {
  return (...values) => {
    if (logs.length === MOST_LOGS) return void droppedLogs++;
    if (typeof values[0] === "string" && values.length > 1) {
      const fill = (mark) => (values.length > 1 ? show(values.splice(1, 1)[0]) : mark);
      values[0] = values[0].replace(/%[sdifoO]/g, fill);
    }
    logs.push(stringify(shorten(prefix + values.map((value) => show(value)).join(" ").replaceAll("<input>", file))));
  };
}

function takeLogs() {
  const taken = logs;
  if (droppedLogs) taken.push(`"… ${droppedLogs} more lines were not kept"`);
  logs = [], droppedLogs = 0;
  return taken;
}

globalThis.console = {
  log: logger(""), info: logger(""), debug: logger(""), warn: logger("warning: "), error: logger("error: "),
};

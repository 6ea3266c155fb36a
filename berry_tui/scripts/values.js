// Values on their way into and out of a script, and copies within it.

const { stringify, parse, rawJSON } = JSON;
const MOST_CHARACTERS = 16 << 20;
const MOST_DEPTH = 100;

// A number would round a long id without a word.
function fromJson(text) {
  if (!/\d{16}/.test(text)) return parse(text);
  return parse(text, (key, value, { source }) =>
    typeof value === "number" && /^-?\d{16,}$/.test(source) && `${value}` !== source ? BigInt(source) : value);
}

BigInt.prototype.toJSON = function () {
  if (!Number.isFinite(Number(this))) throw new RangeError("A BigInt is too large for JSON; convert it with String().");
  return rawJSON(`${this}`);
};

function notJson(value) {
  switch (typeof value) {
    case "function": return "a function";
    case "symbol": return "a symbol";
    case "number": return Number.isFinite(value) ? "" : `${value}`;
    case "object":
      // These would silently become {}, or something just as far from what was meant.
      if (value instanceof Promise) return "a promise; await it";
      if (value instanceof Map) return "a Map; convert it with Object.fromEntries()";
      if (value instanceof Set || value instanceof Iterator || ArrayBuffer.isView(value)) {
        return `a ${value[Symbol.toStringTag]}; convert it with Array.from()`;
      }
      if (value instanceof RegExp) return "a regular expression";
      if (value instanceof ArrayBuffer) return "an ArrayBuffer";
  }
  return "";
}

function toJson(root, what) {
  const parents = [], keys = [];
  const text = stringify(root, function (key, value) {
    if (typeof value === "string" || typeof value === "boolean" || value == null) return value;
    while (parents.length && parents[parents.length - 1] !== this) parents.pop(), keys.pop();
    const plain = typeof value === "object" && (value.constructor === Object || Array.isArray(value));
    const fault = (plain ? "" : notJson(value)) || (parents.includes(value) ? "part of a cycle" : "");
    if (fault) {
      const path = ["$", ...[...keys, key].slice(1)].join(".");
      throw new TypeError(`${what} must be JSON, but ${parents.length ? path : "it"} is ${fault}.`);
    }
    if (typeof value !== "object") return value;
    if (parents.length === MOST_DEPTH) throw new RangeError(`${what} is nested more than ${MOST_DEPTH} levels deep.`);
    if (value instanceof Error) value = { name: value.name, message: value.message, code: value.code };
    parents.push(value), keys.push(key);
    return value;
  }) ?? "null";
  if (text.length > MOST_CHARACTERS) {
    throw new RangeError(`${what} is ${text.length} characters of JSON, and the limit is ${MOST_CHARACTERS}.`);
  }
  return text;
}

function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
    throw new DOMException("A function, symbol or promise cannot be cloned.", "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const keep = (copy) => (copies.set(value, copy), copy);
  if (value instanceof Date || value instanceof RegExp) return keep(new value.constructor(value));
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return keep(value.slice());
  if (value instanceof Error) return keep(Object.assign(new Error(value.message), { name: value.name }));
  const copy = keep(value instanceof Map ? new Map() : value instanceof Set ? new Set()
    : Array.isArray(value) ? new Array(value.length) : {});
  if (value instanceof Map) value.forEach((item, key) => copy.set(clone(key, copies), clone(item, copies)));
  if (value instanceof Set) value.forEach((item) => copy.add(clone(item, copies)));
  for (const [key, item] of Object.entries(value)) {
    // Assignment would treat the key "__proto__" as the prototype.
    const property = { value: clone(item, copies), writable: true, enumerable: true, configurable: true };
    Object.defineProperty(copy, key, property);
  }
  return copy;
}

globalThis.structuredClone = (value) => clone(value, new Map());

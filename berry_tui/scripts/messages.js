// `context.receive()`. One that has lost a race takes no message, until the code waits for it again.
//
// So the promises that wait for a message are kept apart from the wants that fetch one, and are matched by number.

const receivers = [];
const fetching = [];
const withdrawn = new Set();
/** Messages that were already on their way when their wants were withdrawn. */
const early = [];
/** For the promise of a receive, and for those that `then` makes of it: how to say that code waits for it, or not. */
const interests = new WeakMap();
const nativeThen = Promise.prototype.then;
let unnoticed = false;

function receive() {
  const receiver = { error: new Error() };
  const promise = new Promise((resolve, reject) => Object.assign(receiver, { resolve, reject }));
  const leave = () => receivers.includes(receiver) && receivers.splice(receivers.indexOf(receiver), 1);
  join(receiver);
  return noticing(promise, (wanted) => (wanted ? join(receiver) : leave()));
}

function join(receiver) {
  if (receiver.settled) return;
  receivers.push(receiver);
  if (early.length) handOver(false, early.shift());
  else if (fetching.length < receivers.length) fetching.push(ask("receive", "", "null"));
}

function handOver(failed, outcome) {
  const receiver = receivers.shift();
  if (receiver) (receiver.settled = true), settle(receiver, failed, outcome);
  else if (!failed) early.push(outcome);
}

/** Says whether this outcome was one of a receive. */
function received(id, failed, outcome) {
  if (fetching.includes(id)) fetching.splice(fetching.indexOf(id), 1);
  else if (!withdrawn.delete(id)) return false;
  handOver(failed, outcome);
  return true;
}

function withdrawSpareWants() {
  for (const id of fetching.splice(receivers.length)) {
    withdrawn.add(id);
    wants.push(`{"id":${id},"operation":"withdraw"}`);
  }
}

function withoutNotice(act) {
  const before = unnoticed;
  unnoticed = true;
  try {
    return act();
  } finally {
    unnoticed = before;
  }
}

/** Call `change(false)` when nothing waits for a promise any longer, and `change(true)` when something does again. */
function noticing(promise, change) {
  let waiters = 0, left = false;
  function interest(wanted) {
    waiters += wanted ? 1 : -1;
    if (left !== !waiters) change(!(left = !waiters));
  }
  interests.set(promise, interest);
  return Object.defineProperties(promise, {
    // `await` calls no `then` of a real promise, but it does read this.
    constructor: { get: () => (unnoticed || interest(true), Promise) },
    then: {
      value(...handlers) {
        const next = withoutNotice(() => nativeThen.apply(promise, handlers));
        return unnoticed ? next : (interest(true), noticing(next, interest));
      },
    },
  });
}

function noticeRaces() {
  for (const name of ["race", "any"]) {
    const native = Promise[name];
    Promise[name] = function (entries) {
      if (!entries?.[Symbol.iterator]) return native.call(this, entries);
      const all = [...entries], noticed = all.map((entry) => interests.get(entry)).filter(Boolean);
      const tell = (wanted) => () => noticed.forEach((interest) => interest(wanted));
      const result = withoutNotice(() => native.call(this, all));
      tell(true)();
      if (noticed.length) result.then(tell(false), tell(false));
      return result;
    };
  }
}

"""Seeded compositions whose result does not depend on timing.

A kind of step is a function that adds routines under `name`, which takes a string and returns one. To add a kind,
write such a function and mark it `@leaf`, or `@branch` if it asks for children.
"""

import json
import re
from hashlib import sha256
from random import Random

from berry_tui.models.connection import Text, ToolResult
from berry_tui.protocol.values import ToolCall
from tests.support.harness import PORTS, js, task

LEAVES, BRANCHES = [], []

_PROMPT = """# Prompt
## Main
```lua
local results = table.concat(fanout('### Arm', {'a', 'b'}))
local seen = store.read('order') .. math.random(1000) .. sys.now .. untrusted('')
tools.call('write', {key = 'NAME', value = seen})
return results .. tostring(tools.call('read', {key = 'NAME'}).value == seen)
```
### Arm
```lua
tools.add_local('note', 'Notes', {text = 'string'}, function(given) return given.text:upper() end)
local talk = messages.new():user(args .. item)
models.loop(m, talk)
store.append('order', item)
return talk[#talk].content
```"""


def leaf(kind):
    LEAVES.append(kind)
    return kind


def branch(kind):
    BRANCHES.append(kind)
    return kind


class Composition:
    """A resident, `desk`, that runs one generated tree for each message. `kinds` fixes the roots of those trees."""

    def __init__(self, seed, kinds=None):
        self.random = Random(seed)
        self.routines = {}
        self.minds = {}
        """For each model routine, a function from its messages to text or a list of (tool, input)."""
        self._count = 0
        self.messages = [self.step(0, kind) for kind in kinds] if kinds else [self.step(2), self.step(1), self.step(0)]
        if not kinds and self.random.random() < 0.5:
            self.messages.insert(-1, self.step(0, interrupted))
        self.random.choice([_model_desk, _code_desk])(self)

    def step(self, depth, kind=None):
        kind = kind or self.random.choice(BRANCHES if depth > 0 else LEAVES)
        self._count += 1
        name = f"{kind.__name__}_{self._count}"
        kind(self, name, lambda: self.step(self.random.randrange(max(depth, 1))))
        return name

    def generator(self, name, mind, **frontmatter):
        self.routines[name], self.minds[name] = frontmatter, mind


def digest(*values):
    return sha256(json.dumps(values).encode()).hexdigest()[:8]


def _parts(messages, kind):
    return [part for message in messages for part in message.parts if isinstance(part, kind)]


def _texts(messages):
    return [part.text for part in _parts([one for one in messages if one.role == "user"], Text)]


def _results(messages):
    return [result.error or result.value for result in _parts(messages, ToolResult)]


def _model_desk(plan):
    def mind(messages):
        called = [call.name for call in _parts(messages, ToolCall)]
        waiting = [(text, text) for text in _texts(messages) if text not in called]
        return waiting or " ".join(_results(messages))

    plan.generator("desk", mind, port=PORTS, tools=plan.messages)


def _code_desk(plan):
    plan.routines["desk"] = js(
        f"""const results = [];
        while (results.length < {len(plan.messages)}) {{
          const {{content}} = await context.receive();
          results.push(await tools[content](content).catch((e) => {{
            if (e.code !== 'interrupted') throw e;
            return e.code;
          }}));
          await context.emit(results.join(' '));
        }}""",
        *plan.messages,
        port=PORTS,
    )


@leaf
def answer(plan, name, child):
    plan.generator(name, lambda messages: digest(name, _texts(messages)))


@leaf
def corrected(plan, name, child):
    plan.generator(name, lambda messages: '"fit"' if len(messages) > 1 else "7", output={"type": "string"})


@leaf
def state(plan, name, child):
    prefix = plan.random.choice(["runtime.state", "runtime.session.state"])
    plan.routines[name] = js(
        f"""const write = (version) => tools['{prefix}.write']({{key: '{name}', value: input + version, version}});
        await Promise.all([write(0), write(1)]);
        const {{value, version}} = await tools['{prefix}.read']({{key: '{name}'}});
        return value + '@' + version;""",
        f"{prefix}.write",
        f"{prefix}.read",
    )


@leaf
def request(plan, name, child):
    ask = f"return (await tools['runtime.user.request']({{prompt: '{name}'}})).value;"
    plan.routines[name] = js(ask, "runtime.user.request")


@leaf
def effect(plan, name, child):
    pay = f"await tools['web.pay']('{name}').catch((e) => {{ if (e.code !== 'outcome_unknown') throw e; }});"
    plan.routines[name] = js(f"{pay} return 'paid';", "web.pay")


@leaf
def race(plan, name, child):
    """Either may win, but a restored script must agree with what it stored of the winner, the dice and the time."""
    plan.routines[f"{name}_hare"] = js("return 'hare'")
    plan.routines[name] = js(
        f"""const hare = tools.{name}_hare(input), nap = context.sleep({plan.random.random() / 200}).then(() => 'nap');
        const value = [await Promise.race([hare, nap, context.sleep(1e6)]), Math.random(), Date.now()].join();
        await tools['runtime.session.state.write']({{key: '{name}', value}});
        await Promise.all([hare, nap]);
        return String((await tools['runtime.session.state.read']({{key: '{name}'}})).value === value);""",
        f"{name}_hare",
        "runtime.session.state.write",
        "runtime.session.state.read",
    )


@leaf
def summary(plan, name, child):
    """Fills the model's window, and knows how far it has come only from what its conversation still holds."""

    def mind(messages):
        done = max(map(int, re.findall(r"round-(\d)", repr(messages))), default=0)
        return [(f"{name}_pad", f"round-{done + 1}")] if done < 4 else "summarised"

    plan.routines[f"{name}_pad"] = js("return input + ' '.repeat(1900)")
    plan.generator(name, mind, tools=[f"{name}_pad"])


@leaf
def excerpt(plan, name, child):
    def mind(messages):
        match _results(messages):
            case []:
                return [(f"{name}_long", "")]
            case [cut]:
                return [("load", {"from": re.search(r"berry://\S+", cut)[0]})]
            case [_, page]:
                return digest(page.partition("\n")[0])

    plan.routines[f"{name}_long"] = js("return Array.from({length: 3000}, (_, i) => i).join()")
    plan.generator(name, mind, tools=[f"{name}_long"])


@leaf
def lua(plan, name, child):
    """A prompt's arms end in any order, and a restored one must agree with what it stored of that, dice and time."""

    def mind(messages):
        return digest(results) if (results := _results(messages)) else [("note", {"text": _texts(messages)[0]})]

    plan.minds[name] = mind
    plan.routines[name] = {
        "content": True,  # So that it is given no `model`.
        "promptforge": 0,
        "models": {"m": {}},
        "capabilities": ["berry/tools"],
        "tools": {verb: f"berry/tools/runtime.session.state.{verb}" for verb in ("read", "write")},
        "body": _PROMPT.replace("NAME", name),
    }


@leaf
def schedule(plan, name, child):
    """Its one start is past, so it fires at once, beside whatever else goes on."""
    create = f"{{entry: '{name}_due', input, at: '2001-01-01T00:00:00Z'}}"
    effect(plan, f"{name}_due", child)
    plan.routines[name] = js(
        f"await tools['runtime.schedule.create']({create}); return 'scheduled';",
        "runtime.schedule.create",
        f"{name}_due",
    )


@leaf
def cancelled(plan, name, child):
    """The person cancels a task whose name starts so, when it asks."""
    request(plan, f"{name}_task", child)
    hear = f"await tools.{name}_task(input); return (await context.receive()).error.code;"
    plan.routines[name] = js(hear, task(f"{name}_task"))


def interrupted(plan, name, child):
    """The person interrupts the turn when this asks. That ends all of the turn, so it is only ever a whole one."""
    request(plan, name, child)


@branch
def transfer(plan, name, child):
    first = child()
    plan.routines[name] = js(f"return tools.{first}(input)", first, next=f"{name}_switch")
    route = {"select": "$.output", "cases": {"on": child(), "off": None}, "input": "$.input"}
    plan.generator(f"{name}_switch", lambda messages: '"on"', classify=True, output={"enum": ["on", "off"]}, next=route)


@branch
def batch(plan, name, child):
    children = [child(), child()]

    def mind(messages):
        return digest(results) if (results := _results(messages)) else [(one, name) for one in children]

    plan.generator(name, mind, tools=children)


@branch
def tasks(plan, name, child):
    children = [child(), child()]

    def mind(messages):
        completions = sorted(text.partition(") ")[2] for text in _texts(messages)[1:])
        return digest(completions) if _results(messages) else [(one, name) for one in children]

    plan.generator(name, mind, tools=[task(one) for one in children])


@branch
def handover(plan, name, child):
    """Tasks that one position starts and the next one hears from."""
    one, other = child(), child()
    start = f"await tools.{one}(input); await tools.{other}(input); return input;"
    plan.routines[name] = js(start, task(one), task(other), next=f"{name}_hear")
    hear = "return (await Promise.all([context.receive(), context.receive()])).map((m) => m.content).sort().join();"
    plan.routines[f"{name}_hear"] = js(hear)

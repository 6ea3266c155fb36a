"""The kinds of step that have no children.

Each adds routines to a composition under `name`, which takes a string and returns one that does not depend on timing.
"""

import json
import re

from berry_tui.models.connection import ModelFailure
from tests.simulation.minds import digest, results_in, texts_in
from tests.simulation.provider import CHANGING
from tests.support.harness import js, task

LEAVES = []

SUBFOLDER_RULE = "Indent with tabs."
PAY = "const pay = (to) => tools['web.pay'](to).catch((e) => e.code === 'outcome_unknown' ? 'paid' : e.code);"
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


@leaf
def answer(plan, name):
    plan.generator(name, lambda messages: digest(name, texts_in(messages)))


@leaf
def corrected(plan, name):
    plan.generator(name, lambda messages: '"fit"' if len(messages) > 1 else "7", output={"type": "string"})


@leaf
def state(plan, name):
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
def request(plan, name):
    ask = f"return (await tools['runtime.user.request']({{prompt: '{name}'}})).value;"
    plan.routines[name] = js(ask, "runtime.user.request")


@leaf
def expiring(plan, name):
    """The person leaves this question alone."""
    ask = f"return (await tools['runtime.user.request']({{prompt: '{name}', expires: 0.002}})).status;"
    plan.routines[name] = js(ask, "runtime.user.request")


@leaf
def effect(plan, name):
    plan.routines[name] = js(f"{PAY} return pay('{name}');", "web.pay")


@leaf
def permitted(plan, name):
    """The person answers with the payee's last word. After an answer that lasts, the second payment must not ask."""
    choice = plan.random.choice(["once", "session", "always", "no"])
    second = f" + await pay('{name}-{choice} again')" * (choice in ("session", "always"))
    plan.routines[name] = js(f"{PAY} return await pay('{name}-{choice}'){second};", "web.pay")


@leaf
def mcp(plan, name):
    """A real server, which needs a secret. Code calls it, and then a model that is offered its tools."""
    pay = f"tools['mcp.bank.pay']({{to: '{name}'}}).catch((e) => {{ if (e.code !== 'outcome_unknown') throw e; }})"
    plan.routines[name] = js(f"await {pay}; return tools.{name}_model(input);", "mcp.bank.pay", f"{name}_model")

    def mind(messages):
        return "paid" if results_in(messages) else [("mcp.bank.pay", {"to": f"{name}_model"})]

    plan.generator(f"{name}_model", mind, tools=["mcp.bank.*"])
    plan.expected[name] = "paid"


@leaf
def process(plan, name):
    """A real one. If a crash ends it first, the agent gets a message, which the desk passes over."""
    plan.routines[name] = js(
        """const {process} = await tools['process.start']({command: 'exec sleep 60'});
        await tools['process.read']({process, wait: 0.01});
        return String((await tools['process.stop']({process})).running);""",
        "process.start",
        "process.read",
        "process.stop",
    )


@leaf
def surface(plan, name):
    """The person presses every button once."""
    components = [
        {"id": "root", "component": "Button", "child": "label", "action": {"event": {"name": "go"}}},
        {"id": "label", "component": "Text", "text": "Go"},
    ]
    published = {"surface": name, "components": components, "actions": {"go": {"call": f"{name}_pressed"}}}
    effect(plan, f"{name}_pressed")
    plan.routines[name] = js(
        f"""await tools['runtime.ui.publish']({json.dumps(published)});
        return 'version ' + (await tools['runtime.ui.publish']({{surface: '{name}', data: {{input}}}})).version;""",
        "runtime.ui.publish",
        f"{name}_pressed",
    )


@leaf
def overloaded(plan, name):
    """Its model breaks off every time, and a restart must give it no more attempts."""

    def mind(messages):
        raise ModelFailure("overloaded", "Too busy.", retryable=True, retry_after=0)

    plan.generator(f"{name}_model", mind)
    plan.routines[name] = js(f"return tools.{name}_model(input).catch((e) => e.code);", f"{name}_model")


@leaf
def budgeted(plan, name):
    """Counts until a limit stops it, so the count shows whether a restart renewed anything or charged it twice."""
    read, write = "runtime.session.state.read", "runtime.session.state.write"

    def mind(messages):
        return [(write, {"key": name, "value": None, "version": len(results_in(messages))})]

    limits = plan.random.choice([{"calls": 3}, {"steps": 4}])
    plan.generator(f"{name}_spender", mind, tools=[write], limits=limits)
    plan.routines[name] = js(
        f"""const code = await tools.{name}_spender(input).catch((e) => e.code);
        return code + (await tools['{read}']({{key: '{name}'}})).version;""",
        f"{name}_spender",
        read,
    )


@leaf
def configured(plan, name):
    """Its effort is left to chance, and a request that is sent again must keep it."""
    plan.routines[f"{name}_policy"] = js("return {effort: ['low', 'medium', 'high'][Math.floor(Math.random() * 3)]}")
    configure = {"routine": f"{name}_policy", "fields": ["effort"]}
    plan.generator(name, lambda messages: digest(name, texts_in(messages)), configure=configure)


@leaf
def steered(plan, name):
    """Writes to one task, cancels another, and hears from both."""
    listen = "return (await context.receive()).content + (await context.receive()).content;"
    plan.routines[f"{name}_listener"] = js(listen, port={"input": True})
    plan.routines[f"{name}_sleeper"] = js("await context.sleep(1e8)")
    plan.routines[name] = js(
        f"""const {{call}} = await tools.{name}_listener(input), sleeper = await tools.{name}_sleeper(input);
        for (const content of ['left', 'right']) await tools['runtime.task.send']({{call, content}});
        await tools['runtime.task.cancel']({{call: sleeper.call}});
        const heard = [await context.receive(), await context.receive()];
        return heard.map((m) => m.error?.code ?? m.content).sort().join();""",
        task(f"{name}_listener"),
        task(f"{name}_sleeper"),
        "runtime.task.send",
        "runtime.task.cancel",
    )


@leaf
def followed_up(plan, name):
    """Writes twice to a task that has finished. Each follow-up must have the whole conversation, and have it once."""
    plan.generator(f"{name}_hand", lambda messages: f"heard {len(messages)}", port={"input": True})
    plan.routines[name] = js(
        f"""await tools.{name}_hand({{name: 'a'}});
        const heard = [(await context.receive()).content];
        for (const content of ['left', 'right']) {{
          await tools['runtime.task.send']({{call: 'a', content}});
          heard.push((await context.receive()).content);
        }}
        return heard.join();""",
        {f"{name}_hand": {"async": True, "name": "$.input.name"}},
        "runtime.task.send",
    )
    plan.expected[name] = "heard 1,heard 3,heard 5"


@leaf
def race(plan, name):
    """Either may win, but a restored script must agree with what it stored of the winner, the dice and the time."""
    plan.routines[f"{name}_hare"] = js("return 'hare'")
    plan.routines[name] = js(
        f"""const hare = tools.{name}_hare(input), nap = context.sleep({plan.random.random() / 200}).then(() => 'nap');
        const value = [await Promise.race([hare, nap, context.sleep(1e8)]), Math.random(), Date.now()].join();
        await tools['runtime.session.state.write']({{key: '{name}', value}});
        await Promise.all([hare, nap]);
        return String((await tools['runtime.session.state.read']({{key: '{name}'}})).value === value);""",
        f"{name}_hare",
        "runtime.session.state.write",
        "runtime.session.state.read",
    )


@leaf
def summary(plan, name):
    """Fills the model's window, and knows how far it has come only from what its conversation still holds."""

    def mind(messages):
        done = max(map(int, re.findall(r"round-(\d)", repr(messages))), default=0)
        return [(f"{name}_pad", f"round-{done + 1}")] if done < 4 else "summarised"

    plan.routines[f"{name}_pad"] = js("return input + ' '.repeat(1900)")
    plan.generator(name, mind, tools=[f"{name}_pad"])


@leaf
def summary_in_parts(plan, name):
    """One batch of results is more than a request can hold. Each must reach the summary, though the window changes."""

    def mind(messages):
        rounds = sorted(set(re.findall(r"round-\d", repr(messages))))
        return " ".join(rounds) or [(f"{name}_pad", str(number)) for number in range(4)]

    plan.routines[f"{name}_pad"] = js("return `round-${input}` + ' '.repeat(1900)")
    plan.generator(name, mind, tools=[f"{name}_pad"], model={"provider": "simulated", "id": CHANGING})
    plan.expected[name] = "round-0 round-1 round-2 round-3"


@leaf
def briefed(plan, name):
    """Works in a subfolder until its window is full. Each request must hold that folder's AGENTS.md exactly once."""

    def mind(messages):
        done = max(map(int, re.findall(r"round-(\d)", repr(messages))), default=0)
        if repr(messages).count(SUBFOLDER_RULE) != bool(done):
            return "misinformed"
        work = [("files.read", {"path": "sub/a.txt"})] * (not done) + [(f"{name}_pad", f"round-{done + 1}")]
        return work if done < 3 else "informed"

    plan.routines[f"{name}_pad"] = js("return input + ' '.repeat(1900)")
    tools = [f"{name}_pad", "files.read", "runtime.workspace.read"]
    plan.generator(name, mind, tools=tools, body="Work. {{$.workspace.instructions}}")
    plan.expected[name] = "informed"


@leaf
def excerpt(plan, name):
    def mind(messages):
        match results_in(messages):
            case []:
                return [(f"{name}_long", "")]
            case [cut]:
                return [("load", {"from": re.search(r"berry://\S+", cut)[0]})]
            case [_, page]:
                return digest(page.partition("\n")[0])

    plan.routines[f"{name}_long"] = js("return Array.from({length: 3000}, (_, i) => i).join()")
    plan.generator(name, mind, tools=[f"{name}_long"])


@leaf
def lua(plan, name):
    """A prompt's arms end in any order, and a restored one must agree with what it stored of that, dice and time."""

    def mind(messages):
        return digest(results) if (results := results_in(messages)) else [("note", {"text": texts_in(messages)[0]})]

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
def schedule(plan, name):
    """Its one start comes as soon as the person lets time pass, beside whatever else goes on."""
    effect(plan, f"{name}_due")
    scheduling(plan, name, after=1)


def scheduling(plan, name, starts=1, **timing):
    """Has the step make a schedule of the routine NAME_due, which must start so many times."""
    create = json.dumps({"entry": f"{name}_due", "input": name, **timing})
    plan.routines[name] = js(
        f"await tools['runtime.schedule.create']({create}); return 'scheduled';",
        "runtime.schedule.create",
        f"{name}_due",
    )
    plan.starts[f"{name}_due"] = starts


@leaf
def cancelled(plan, name):
    """The person cancels a task whose name starts so, when it asks."""
    request(plan, f"{name}_task")
    hear = f"await tools.{name}_task(input); return (await context.receive()).error.code;"
    plan.routines[name] = js(hear, task(f"{name}_task"))

"""Leaves that have routines as hooks."""

from tests.simulation.leaves import PAY, answer
from tests.simulation.minds import results_in
from tests.support.harness import js

_WRITE = "runtime.session.state.write"


def hooked(plan, name):
    """A model writes State and makes two payments. One hook refuses the second, and both hooks have effects."""
    tool = f"web.pay_{name}"
    answer(plan, f"{name}_model")
    plan.routines[f"{name}_before"] = js(
        f"""{PAY} await pay('{name}-before-' + (input.input.key ? 'write' : input.input.length));
        if (input.input === '{name}-no') return {{refuse: 'Not that one.'}};""",
        "web.pay",
    )
    plan.routines[f"{name}_after"] = js(
        f"""{PAY} if (input.input.key) await pay('{name}-after');
        await tools.{name}_model(input.tool);
        return 'Version ' + input.result.version + '.';""",
        "web.pay",
        f"{name}_model",
    )
    for event in ("before", "after"):
        plan.hooks.append({"on": f"{event}_tool", "tools": [tool, _WRITE], "routine": f"{name}_{event}"})
    steps = [(_WRITE, {"key": name, "value": 1, "version": 0}), (tool, name), (tool, f"{name}-no")]

    def mind(messages):
        if len(results := results_in(messages)) < len(steps):
            return [steps[len(results)]]
        return "heard" if "Version 1." in results[0] and "Not that one." in results[2] else str(results)

    plan.generator(name, mind, tools=[tool, _WRITE])
    plan.expected[name] = "heard"


def hooked_turns(plan, name):
    """The session's start and each message cost a payment, and the first end of each turn is refused."""
    answer(plan, name)
    plan.routines[f"{name}_hook"] = js(
        f"""{PAY} if (input.event === 'turn_end') return input.again ? null : {{refuse: 'Once more.'}};
        await pay('{name}-' + (input.message ?? input.start));
        return 'Noted.';""",
        "web.pay",
    )
    plan.hooks += ({"on": event, "routine": f"{name}_hook"} for event in ("session_start", "message", "turn_end"))

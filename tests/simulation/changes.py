"""More leaves: the kinds of step during which time passes, or something outside Berry changes."""

from berry_tui.store.pruning import KEPT_OCCURRENCES
from tests.simulation.leaves import PAY, answer, scheduling
from tests.simulation.minds import results_in
from tests.simulation.provider import PRICE, Outage
from tests.support.harness import js, task

CHANGES = []
OUTAGES = ["unavailable", "rate_limited", "connection", "no_credit"]

_ASK = "const ask = (prompt) => tools['runtime.user.request']({prompt});"


def change(kind):
    CHANGES.append(kind)
    return kind


def _outlasting(plan, name, *, later):
    """A generator whose provider is down. It has just enough `calls`, so it fails if a wait counts against them."""
    code = plan.random.choice(OUTAGES)
    plan.outages[name] = Outage(code, plan.random.randint(2, 3), later)
    plan.routines[f"{name}_echo"] = js("return input")

    def mind(messages):
        return "outlasted" if results_in(messages) or not later else [(f"{name}_echo", "")]

    plan.generator(name, mind, tools=[f"{name}_echo"], limits={"calls": 1 + later})
    plan.expected[name] = "outlasted"


@change
def blip(plan, name):
    """Its first request fails twice. That is tried again if the person is watching, and waited for if not."""
    answer(plan, name)
    plan.outages[name] = Outage(plan.random.choice(["unavailable", "rate_limited"]), 2)


@change
def outage(plan, name):
    _outlasting(plan, name, later=True)


@change
def outage_in_task(plan, name):
    _outlasting(plan, f"{name}_task", later=False)
    plan.routines[name] = js(
        f"await tools.{name}_task(input); return (await context.receive()).content;", task(f"{name}_task")
    )


@change
def outage_in_occurrence(plan, name):
    _outlasting(plan, f"{name}_due", later=False)
    scheduling(plan, name, after=1)


@change
def forbidden(plan, name):
    """The person denies its tool outright while it runs, and lifts the rule once the call has been refused."""
    tool = f"web.pay_{name}"
    plan.routines[name] = js(
        f"""{_ASK} await ask('{name} denied {tool}');
        const code = await tools['{tool}']('{name}-no').catch((e) => e.code);
        await ask('{name} lifted {tool}');
        return code;""",
        "runtime.user.request",
        tool,
    )
    plan.expected[name] = "denied"


@change
def broken(plan, name):
    """The person adds a deny rule with a typo, and mends the file once a call waits for it."""
    plan.routines[name] = js(
        f"""{_ASK} {PAY} await ask('{name} denied web.pay: {name}-no');
        return await pay('{name}-no') + ' ' + await pay('{name}');""",
        "runtime.user.request",
        "web.pay",
    )
    plan.expected[name] = "denied paid"


@change
def reopened(plan, name):
    """When this asks, the person opens the session from a shell with other values of a variable and a secret."""
    look = f"await tools['web.whoami']('{name.upper()}')"
    plan.routines[name] = js(
        f"{_ASK} const before = {look}; await ask('{name}'); return before + ', ' + {look};",
        "runtime.user.request",
        "web.whoami",
    )
    plan.expected[name] = f"old old-{name}, new new-{name}"


@change
def recurring(plan, name):
    """Counts in the session's State until its first occurrences, which also ask a model, have been pruned."""
    starts, state = KEPT_OCCURRENCES + 3, "runtime.session.state"
    answer(plan, f"{name}_model")
    plan.routines[f"{name}_due"] = js(
        f"""const {{version}} = await tools['{state}.read']({{key: input}});
        await tools['{state}.write']({{key: input, value: version + 1, version}});
        if (version < 2) await tools.{name}_model(String(version));
        if (version + 1 === {starts}) {{
          const {{id}} = (await tools['runtime.schedule.list']({{}})).find((one) => one.input === input);
          await tools['runtime.schedule.delete']({{id}});
        }}""",
        f"{state}.read",
        f"{state}.write",
        "runtime.schedule.list",
        "runtime.schedule.delete",
        f"{name}_model",
    )
    scheduling(plan, name, starts, interval=60)


@change
def allowance(plan, name):
    """Its schedule's allowance pays for one reply. The person says to go on once, and then to stop."""
    answer(plan, f"{name}_model")
    plan.routines[f"{name}_due"] = js(
        f"for (let n = 0; n < 3; n++) await tools.{name}_model(String(n));", f"{name}_model"
    )
    scheduling(plan, name, interval=60, limits={"cost_per_day": PRICE})

"""The kinds of step that have children: like leaves, but `child()` adds one and gives its name."""

from tests.simulation.minds import digest, results_in, texts_in
from tests.support.harness import js, task

BRANCHES = []


def branch(kind):
    BRANCHES.append(kind)
    return kind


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
        return digest(results) if (results := results_in(messages)) else [(one, name) for one in children]

    plan.generator(name, mind, tools=children)


@branch
def tasks(plan, name, child):
    children = [child(), child()]

    def mind(messages):
        completions = sorted(text.partition(") ")[2] for text in texts_in(messages)[1:])
        return digest(completions) if results_in(messages) else [(one, name) for one in children]

    plan.generator(name, mind, tools=[task(one) for one in children])


@branch
def handover(plan, name, child):
    """Tasks that one position starts and the next one hears from."""
    one, other = child(), child()
    start = f"await tools.{one}(input); await tools.{other}(input); return input;"
    plan.routines[name] = js(start, task(one), task(other), next=f"{name}_hear")
    hear = "return (await Promise.all([context.receive(), context.receive()])).map((m) => m.content).sort().join();"
    plan.routines[f"{name}_hear"] = js(hear)


@branch
def failure(plan, name, child):
    """Fails after its child, with a task and a call still open, and is caught."""
    first, sleeper = child(), f"{name}_sleeper"
    plan.routines[sleeper] = js("await context.sleep(1e8)")
    fail = f"await tools.{sleeper}(input); context.sleep(1e8); await tools.{first}(input); throw new Error('No');"
    plan.routines[f"{name}_failing"] = js(fail, task(sleeper), first)
    plan.routines[name] = js(f"return tools.{name}_failing(input).catch((e) => e.code);", f"{name}_failing")

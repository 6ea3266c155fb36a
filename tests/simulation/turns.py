"""The kinds of step that are a whole turn of a chat, since what the person does about them concerns all of it."""

from tests.simulation.leaves import answer, request
from tests.simulation.surroundings import NOTES
from tests.support.harness import js, task

TURNS = []


def turn(kind):
    TURNS.append(kind)
    return kind


@turn
def interrupted(plan, name):
    """The person interrupts the turn when this asks."""
    request(plan, name)


@turn
def compacted(plan, name):
    """The person asks for `/compact`, and sends this message without waiting for the summary."""
    answer(plan, name)


@turn
def forked(plan, name):
    """The person forks the session when this asks."""
    request(plan, name)


@turn
def rewound(plan, name):
    """Edits a file, makes a schedule and starts a task. When it asks, the person rewinds to before its message."""
    plan.routines[f"{name}_due"] = js("await context.sleep(1e8)")
    plan.routines[name] = js(
        f"""await tools['files.read']({{path: '{NOTES}'}});
        await tools['files.write']({{path: '{NOTES}', content: input}}).catch((e) => {{
          if (e.code !== 'outcome_unknown') throw e;
        }});
        await tools['runtime.schedule.create']({{entry: '{name}_due', input, after: 1e8}});
        await tools.{name}_due(input);
        await tools['runtime.user.request']({{prompt: input}});""",
        "files.read",
        "files.write",
        "runtime.schedule.create",
        "runtime.user.request",
        task(f"{name}_due"),
    )
    plan.starts[f"{name}_due"] = 0
    plan.expected[name] = "cancelled"

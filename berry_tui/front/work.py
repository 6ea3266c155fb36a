"""The commands that reach what an agent has open: requests, tasks, schedules and surfaces."""

from berry_tui.base.failure import Failure
from berry_tui.base.text import count, one_line
from berry_tui.front.front_end import FrontEnd
from berry_tui.protocol import commands
from berry_tui.protocol.events import titled
from berry_tui.protocol.narration import request_lines
from berry_tui.protocol.values import Schedule
from berry_tui.protocol.work import Work


async def list_requests(front: FrontEnd, _: str) -> None:
    lines = []
    for number, request in enumerate(front.follower.state.requests.values(), 1):
        head, *body = request_lines(request)
        lines += [f"[{number}] {head}", *body]
    front.show("Requests", lines or ["No request is open."])


async def answer(front: FrontEnd, words: str) -> None:
    number, _, value = words.partition(" ")
    await reply(front, _numbered_request(front, number), value)


async def reply(front: FrontEnd, call: str, line: str) -> None:
    """Answer a request with a line as the person wrote it."""
    request = front.follower.state.requests.get(call)
    if request and request.reason != "question":
        front.require_typed(f"'berry answer {front.session}'")
    await front.request(commands.Answer(front.session, call, line, typed=True))


async def decline(front: FrontEnd, number: str) -> None:
    await front.request(commands.Answer(front.session, _numbered_request(front, number or "1"), decline=True))


def _numbered_request(front: FrontEnd, number: str) -> str:
    numbered = {str(number): call for number, call in enumerate(front.follower.state.requests, 1)}
    if number not in numbered:
        raise Failure("usage", f"There is no open request {one_line(number)!r}. /requests lists them.")
    return numbered[number]


def _title(work: Work) -> str:
    return titled(work.position, work.label) if work.position else work.title


async def list_tasks(front: FrontEnd, _: str) -> None:
    state = front.follower.state
    lines = [
        f"{'  ' * work.id.count('.')}{work.id} {one_line(_title(work))}, "
        + ("needs you" if work.id in state.requests else count(work.spent.get("calls", 0), "model request"))
        for work in sorted(state.work.values(), key=lambda work: [int(number) for number in work.id.split(".")])
    ]
    front.show("Work in progress", lines or ["Nothing is running."])


async def tell(front: FrontEnd, words: str) -> None:
    task, _, text = words.partition(" ")
    await front.send(text, _running(front, task))


async def cancel(front: FrontEnd, call: str) -> None:
    await front.request(commands.Cancel(front.session, _running(front, call)))


async def background(front: FrontEnd, call: str) -> None:
    process = await front.request(commands.Background(front.session, call and _running(front, call)))
    front.show("In the background", [f"The command goes on as process {process}. /cancel {process} stops it."])


def _running(front: FrontEnd, call: str) -> str:
    """The id of the call that the person has given by its id or its name."""
    works = front.follower.state.work
    found = [call] if call in works else [work.id for work in works.values() if call and work.label == call]
    if len(found) > 1:
        raise Failure("usage", f"Several tasks are called {one_line(call)!r}. Give an id: {', '.join(found)}.")
    if not found:
        fix = "/tasks lists what is. For a worker that has finished, ask the agent to send it a follow-up."
        raise Failure("usage", f"Nothing with the id or name {one_line(call)!r} is running. {fix}")
    return found[0]


def _trigger_words(schedule: Schedule) -> str:
    return f" on {one_line(schedule.trigger.origin)}" if schedule.trigger and not schedule.session else ""


async def schedules(front: FrontEnd, words: str) -> None:
    match words.split():
        case ["pause" | "resume" | "delete" as change, schedule]:
            await front.request(commands.ChangeSchedule(front.session, schedule, change))
        case []:
            known = front.follower.state.schedules.values()
            old = {info.schedule.id for info in await front.request(commands.ListSchedules()) if info.old_source}
            lines = [
                f"{one.id} {one_line(one.name)}{_trigger_words(one)}, {one.status}{', old source' * (one.id in old)}"
                for one in known
            ]
            front.show("Schedules", lines or ["There are none."])
        case _:
            raise Failure("usage", "Use /schedules, or /schedules pause, resume or delete with an id.")


async def restart(front: FrontEnd, _: str) -> None:
    said = await front.request(commands.Restart(front.session))
    if not front.follower.stored:  # Otherwise the transcript says it.
        front.show("Restart", [said])


async def press(front: FrontEnd, name: str) -> None:
    from berry_tui.protocol.surfaces.text import buttons, enter, fields

    found = [(surface, button) for surface in front.follower.state.surfaces.values() for button in buttons(surface)]
    matches = [(surface, one) for surface, one in found if name in (one.id, f"{surface.surface}/{one.id}")]
    if len(matches) != 1:
        known = ", ".join(f"{surface.surface}/{one.id}" for surface, one in matches or found) or "none"
        raise Failure("usage", f"{name!r} does not name one button. There are: {known}.")
    surface, button = matches[0]
    data, place = surface.data, (front.session, surface.surface)
    entered = front.entered.get(place, {})
    for field in fields(surface) if entered else ():  # It may have lost some of them since.
        if field.id in entered:
            data = enter(surface, data, field.id, entered[field.id])
    await front.request(commands.Press(*place, surface.version, button.component, front.new_key(), data, button.scope))
    front.entered.pop(place, None)


async def fill(front: FrontEnd, words: str) -> None:
    from berry_tui.protocol.surfaces.text import enter, fields

    name, _, text = words.partition(" ")
    found = [(surface, field) for surface in front.follower.state.surfaces.values() for field in fields(surface)]
    for surface, field in found:
        if name in (field.id, f"{surface.surface}/{field.id}"):
            enter(surface, None, field.id, text)
            front.entered.setdefault((front.session, surface.surface), {})[field.id] = text
            return
    known = ", ".join(f"{surface.surface}/{field.id}" for surface, field in found) or "none"
    raise Failure("usage", f"There is no input {name!r}. There are: {known}.")

"""The commands that choose who answers and what they may do."""

import os

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.front.front_end import Choices, FrontEnd, Option, setting_options
from berry_tui.front.wording import size
from berry_tui.protocol import commands
from berry_tui.protocol.frames import Progress
from berry_tui.protocol.values import Mode

MODES: dict[Mode, str] = {
    "auto": "Edits files and runs commands in a sandbox, without asking",
    "ask": "Asks before it changes a file or runs a command",
    "accept-edits": "Edits files in the workspace without asking",
    "read-only": "Changes nothing; commands run only in a sandbox that cannot write",
}
EFFORTS = {
    "default": "As the model does by itself",
    "none": "Answer at once",
    "low": "Quick and cheap",
    "medium": "For everyday work",
    "high": "For hard problems",
    "max": "As much as it can",
}
GRANT_SCOPES = {
    "session": "allowed for this session",
    "always": "always allowed for this agent here",
    "configuration": "allowed by config.toml",
    "denied": "denied by config.toml or another client",
}
GRANT_CHANGES = ("allow", "always", "revoke")
TRUST_WORDS = {"yes": True, "on": True, "no": False, "off": False}


async def list_models(front: FrontEnd) -> list[Option]:
    offers = await front.request(commands.ListModels(front.session))
    described = ((offer.name, offer.description) for offer in offers)
    options = setting_options("/model", described, front.follower.readiness.model)
    return [
        option._replace(note=f"{size(offer.download_bytes)} to download") if offer.download_bytes else option
        for offer, option in zip(offers, options, strict=True)
    ]


async def choose_model(front: FrontEnd, name: str) -> None:
    front.require_typed("--model")
    try:
        await front.request(commands.ChooseModel(front.session, name), mends=True)
    finally:
        front.follower.client.deliver(Progress())  # A download that fails does not end its own progress.
    front.say(f"Using {one_line(name)}.")


async def list_efforts(front: FrontEnd) -> list[Option]:
    return setting_options("/effort", EFFORTS.items(), front.follower.state.settings.effort or "default")


async def choose_effort(front: FrontEnd, level: str) -> None:
    if level not in EFFORTS:
        raise Failure("usage", f"There is no effort {one_line(level)!r}. The levels are {', '.join(EFFORTS)}.")
    await front.request(commands.SetEffort(front.session, "" if level == "default" else level))
    front.say(f"Reasoning effort: {level}.")


async def list_agents(front: FrontEnd) -> list[Option]:
    agents = await front.request(commands.ListAgents(front.session))
    return setting_options("/agent", ((one.name, one.description) for one in agents), front.follower.readiness.agent)


async def choose_agent(front: FrontEnd, name: str) -> None:
    front.require_typed("'berry chat AGENT'")
    await front.request(commands.ChooseAgent(front.session, name), mends=True)


async def list_modes(front: FrontEnd) -> list[Option]:
    return setting_options("/mode", MODES.items(), front.follower.state.settings.mode or "ask")


async def choose_mode(front: FrontEnd, name: str) -> None:
    modes = list(MODES)
    if name == "next":
        name = modes[(modes.index(front.follower.state.settings.mode or "ask") + 1) % len(modes)]
    if name not in MODES:
        raise Failure("usage", f"There is no mode {one_line(name)!r}. The modes are {', '.join(MODES)}.")
    if name != "read-only":
        front.require_typed("--mode")
    await front.request(commands.SetMode(front.session, name))
    front.say(f"The mode is {name}. {MODES[name]}.")


async def add_folder(front: FrontEnd, words: str) -> None:
    settings = front.follower.state.settings
    if not words:
        front.show(
            "Added folders", [*map(one_line, settings.added_folders)] or ["There are none. Write /add-dir PATH."]
        )
        return
    if not (remove := words.startswith("--remove ")):
        front.require_typed("--add-dir")
    given = words.removeprefix("--remove ").strip().strip("'\"")
    path = (os.path.normpath if front.follower.client.machine else os.path.realpath)(front.path_on_host(given))
    await front.request(commands.AddFolder(front.session, path, remove))
    front.say(f"{one_line(path)} {'no longer' if remove else 'now'} counts as part of the workspace.")


async def permissions(front: FrontEnd, words: str) -> None:
    match words.split(maxsplit=1):
        case ["allow" | "always" as word, rule]:
            front.require_typed("--grant")
            grant = commands.Grant(rule, "session" if word == "allow" else "always")
            await front.request(commands.AddGrant(front.session, grant))
        case ["revoke", rule]:
            grants = [one for one in await front.request(commands.ListGrants(front.session)) if one.rule == rule]
            for grant in grants or [commands.Grant(rule, "session")]:
                await front.request(commands.Revoke(front.session, grant))
        case [word] if word in GRANT_CHANGES:
            raise Failure("usage", f"Give a rule too, as in /permissions {word} process.run:git status")
        case [_, *_]:
            front.require_typed("--grant")
            await _offer_to_allow(front, words)
            return
    grants = await front.request(commands.ListGrants(front.session))
    lines = [f"{one_line(one.rule)}  {GRANT_SCOPES[one.scope]}" for one in grants]
    front.show("Permissions", lines or ["There are no rules."])


async def _offer_to_allow(front: FrontEnd, rule: str) -> None:
    async def ways(_: FrontEnd) -> list[Option]:
        scopes = {"allow": "session", "always": "always"}
        return [Option(f"/permissions {word} {rule}", rule, GRANT_SCOPES[scope]) for word, scope in scopes.items()]

    await front.offer(Choices("Allow this rule?", ways))


async def adopt(front: FrontEnd, word: str) -> None:
    if word and word not in TRUST_WORDS:
        raise Failure("usage", "Write /adopt to see what is on offer, and /adopt yes or /adopt no to decide.")
    if word:
        front.require_typed("'berry adopt'")
    front.show("From your other agents", await front.request(commands.Adopt(front.session, TRUST_WORDS.get(word))))


async def trust(front: FrontEnd, word: str) -> None:
    if word in TRUST_WORDS:
        if trusted := TRUST_WORDS[word]:
            front.require_typed("'berry trust'")
        await front.request(commands.Trust(front.session, trusted), mends=True)
        off = "This folder is no longer trusted. Its own agents, servers and settings are off."
        front.say("This folder is trusted." if trusted else off)
    elif word:
        raise Failure("usage", "Write /trust to see what the folder brings, and /trust yes or /trust no to decide.")
    elif waiting := front.follower.readiness.untrusted:
        front.show("Trust", ["With /trust yes, this folder may:", *(f"  {line}" for line in waiting)])
    else:
        front.say("Nothing in this folder waits for your trust. /trust no takes back what you gave.")

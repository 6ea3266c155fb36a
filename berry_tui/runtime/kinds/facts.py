"""What a model that reads the workspace is told in notes. A topic is told again only when its text changes."""

from berry_tui.base.failure import Failure
from berry_tui.base.notes import folders_notes, persons_notes, read_notes
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.language.instructions import READERS
from berry_tui.language.paths import steps
from berry_tui.language.routine import Routine
from berry_tui.runtime.kinds.git_state import GitStates
from berry_tui.runtime.kinds.planning import planning_note
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.tools import guidance
from berry_tui.tools.rules import denied_outright
from berry_tui.tools.skills import LOAD_TOOL, SKILL_ADDRESS
from berry_tui.tools.workspace import Guard

MEMORY_PREFIX = "runtime.memory."

_CHANGED = {
    "folder": "You now work in {}.",
    "platform": "You now work on {}.",
    "date": "Today is {}.",
    "instructions": "The AGENTS.md files have changed. This replaces what your instructions hold of them:\n\n{}",
    "skills": "The skills have changed. This replaces their list:\n\n{}",
}
"""For each value of the workspace that instructions can select."""
_COPY = (
    "Your folder is your own copy of {}; use relative paths. When you answer, your changes to its files are merged "
    "into that. Commits and installed packages are not, so name any package that you add."
)

_AUTO = (
    "The mode is auto: commands run unasked, in a sandbox. They can write only in the workspace and in $TMPDIR ({}), "
    "and cannot read secrets. The network works. .git is read-only, so set `outside: true` to commit."
)


async def facts(
    call: Call, conversation: Conversation, workspace: JsonObject, git: GitStates, *, everything: bool
) -> dict[str, str]:
    """The present text of some topics. Without `everything`, only those that can change within a turn are looked at."""
    plan = {"plan": planning_note(call, bool(conversation.told.get("plan")))}
    remembered = _notes(call, conversation) if everything else {}
    if not any(use.name == READERS["workspace"] for use in call.routine.tools):
        return remembered | plan
    scope, told = call.scope(), conversation.told
    found = _changes(call.routine, conversation, workspace) if everything else {}
    if not scope.policy.unreadable:  # Without the rules, nothing says which files are denied.
        guard = Guard(scope, call.run.setup.home)
        found |= await git.of(guard, afresh=everything)
        if "instructions" in _selected(call.routine):
            files = guidance.files_among(told) if everything else []
            files += guidance.files_for(guard, conversation.last_calls)
            for file in dict.fromkeys(files):
                text = guidance.of_subfolder(guard, file, call.journal.notice)
                found[file] = text or f"{file} no longer applies." * bool(told.get(file))
    if scope.origin:
        found["copy"] = _COPY.format(scope.origin)
    return found | remembered | {"mode": _mode(call, bool(told.get("mode")))} | plan


def _mode(call: Call, told_before: bool) -> str:
    from berry_tui.tools.sandbox.own_folders import OwnFolders

    scope = call.scope()
    mode, added = scope.policy.mode, ", ".join(map(str, scope.added))
    also = f" You can also work in {added}." * bool(added)
    if mode == "read-only":
        return f"The mode is read-only: you cannot change anything, and can run only commands that read.{also}"
    if mode != "auto":
        return f"The mode is {mode}. Commands have no sandbox.{also}" * bool(told_before or added)
    if call.routine.small and call.routine.model and call.run.setup.is_small(call.routine.model):
        return f"Commands run in a sandbox, and cannot change .git or files outside the workspace.{also}"
    scratch = OwnFolders.of(call.run.setup.home, str(scope.folder.resolve())).scratch
    return _AUTO.format(scratch) + also


def _notes(call: Call, conversation: Conversation) -> dict[str, str]:
    """The notes from earlier sessions, by file, for a routine that may use a memory tool."""
    tools = [use.name for use in call.routine.tools if use.name.startswith(MEMORY_PREFIX)]
    if not tools or all(denied_outright(call.scope().policy.deny, name) for name in tools):
        return {}
    home, folder, found = call.run.setup.home, call.journal.state.settings.folder, {}
    for where, file in (("every folder", persons_notes(home)), ("this folder", folders_notes(home, folder))):
        topic = well_formed(str(file))
        try:
            text = read_notes(file)
        except Failure as failure:
            call.journal.notice(f"{failure.message} Until then it is left out.")
            continue
        if text:
            found[topic] = (
                f"Your notes for {where}, from earlier sessions. The person's message overrides them:\n{text}"
            )
        elif conversation.told.get(topic):
            found[topic] = f"Your notes for {where} have been removed."
    return found


def _selected(routine: Routine) -> set[object]:
    """The values of the workspace that a routine's instructions hold."""
    paths = (steps(one.path) for one in routine.selections if one.source == "workspace")
    return {name for path in paths for name in path[1:] or _CHANGED}


def _changes(routine: Routine, conversation: Conversation, now: JsonObject) -> dict[str, str]:
    """How the workspace differs from what the instructions say of it."""
    fixed, selected, found = conversation.fixed, _selected(routine), {}
    for name, words in _CHANGED.items():
        if fixed and name in selected and (now.get(name) != fixed.workspace.get(name) or conversation.told.get(name)):
            found[name] = words.format(now.get(name) or "(none)")
    if fixed and "skills" in found and LOAD_TOOL in fixed.hidden:
        found["skills"] += f"\n\nIn place of {LOAD_TOOL}, load {SKILL_ADDRESS}NAME, or {SKILL_ADDRESS}NAME/FILE."
    return found

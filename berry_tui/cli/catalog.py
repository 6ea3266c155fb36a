"""The commands, and the help that introduces them. Each is a module here with `add_arguments` and `run`."""

GROUPS = {
    "Talk and run": {
        "chat": "Open the chat (the default)",
        "run": "Run a routine once and print its result",
        "start": "Start a resident in the background, under a name",
        "restart": "Move a resident and its schedules to the current source",
        "pause": "Hold all unattended work, or let it go on",
        "resume": "Finish a run that was interrupted or is waiting",
        "inbox": "List the requests that wait for you, in all sessions",
        "answer": "Answer a request",
        "send": "Send a message to a session",
        "phone": "Pair a phone, to get requests and answer them there",
        "acp": "Serve an agent to an editor",
    },
    "Write agents": {
        "new": "Write a new agent from a template",
        "build": "Check routines and print their revision",
        "test": "Run scripted test cases",
        "graph": "Draw how routines connect",
        "add": "Pin a library from a folder or a git URL",
        "guide": "Read how to design with routines",
        "schema": "Print the frontmatter's JSON Schema, for editors",
    },
    "Look and manage": {
        "status": "Show how each session is, with those that need you first",
        "usage": "Show what has been spent, by day and agent",
        "sessions": "List, search, rename, move or delete sessions",
        "diff": "Print what a session has changed in files",
        "undo": "Take back what a session has changed in files",
        "trace": "Show what a session did, with time, tokens and cost",
        "export": "Print a session as Markdown or JSON",
        "schedules": "List, pause, resume or delete schedules and triggers",
        "state": "Show the State that agents keep",
        "models": "List the models, or choose one",
        "mcp": "Add or list MCP servers, or sign in to one",
        "trust": "Let this folder's agents, MCP servers and rules take effect",
        "plugin": "Add, list or remove plugins",
        "adopt": "Use your other agents' MCP servers",
        "doctor": "Check the set-up, and say how to fix it",
        "completion": "Print the completion script for bash, zsh or fish",
        "host": "Show, start, stop or install the host, which runs sessions",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}

_INTRODUCTION = """\
Berry is a terminal chat client for agents that stay: they work in the background
while you talk, ask when they need you, and go on when the terminal closes.

Start here:
  berry                        open the chat; it finds a model, or offers one
  berry --continue             come back to the last session in this folder
  berry run chat "Say hello"   one answer, for a script
  berry new helper             write an agent of your own, in Markdown
"""
_CLOSING = """\
'berry COMMAND --help' has the options and examples of each.
'berry --host ssh://NAME COMMAND' uses another machine.
Exit codes: 0 done, 1 the run failed, 2 usage or build error, 3 waiting for you, 130 interrupted.
BERRY_HOME, when set, holds the configuration and all that Berry stores."""


def general_help() -> str:
    groups = (
        "\n".join([f"{title}:", *(f"  {name:<11}{summary}" for name, summary in group.items()), ""])
        for title, group in GROUPS.items()
    )
    return "\n".join([_INTRODUCTION, *groups, _CLOSING])

"""What Berry finds around it: the person's configuration, shell and notes, and a bank.

All of it follows from the acts that the world has noted, so a crash puts it back too.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from berry_tui.tools.tool import Access, Tool
from berry_tui.tools.tracking.store import Store
from tests.simulation.leaves import SUBFOLDER_RULE
from tests.simulation.provider import KEY
from tests.support.mcp_servers import write_servers

NOTES, FIRST_NOTES = "notes.txt", "As it was.\n"
SECRET = "hush-hush-"
"""How the value of every secret starts."""
KEY_VALUE = f"{SECRET}key-0123456789"
_PLAIN = {"PATH": os.environ["PATH"], "BERRY_NOTIFY": ""}


def drop(path):
    """Write a file for a trigger to find, the same in every life."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("dropped")
    os.utime(path, (0, 0))


class Surroundings:
    def __init__(self, composition, home, workspace):
        self.world = None
        self._composition = composition
        self._config_file = home.config_file
        self._config = ""
        self._notes = workspace / NOTES
        self._undo = Store(home).path
        (workspace / "sub").mkdir(exist_ok=True)
        for name, text in (("AGENTS.md", SUBFOLDER_RULE), ("a.txt", "")):
            (workspace / "sub" / name).write_text(text)
        self._ledger = None
        if "mcp" in composition.steps.values():
            path = workspace.parent / "ledger"
            self._ledger = path.open("a+")
            arguments = ["-S", str(Path(__file__).with_name("bank_server.py")), str(path)]
            entry = {"command": sys.executable, "args": arguments, "env": {"TOKEN": "${BANK_TOKEN}"}}
            write_servers(home.settings / "mcp.json", bank=entry)

    def close(self):
        if self._ledger:
            self._ledger.close()

    def put_back(self, world):
        self.world = world
        self._notes.write_text(self.notes)
        shutil.rmtree(self._undo.parent, ignore_errors=True)
        for kept in world.noted("undo")[-1:]:
            self._undo.parent.mkdir()
            self._undo.write_bytes(kept)
        self._write_config()
        shutil.rmtree(self._notes.parent / "drop", ignore_errors=True)
        for path in world.noted("dropped"):
            drop(self._notes.parent / path)

    def look_around(self):
        for line in self._ledger or ():
            payee, token = line.split()
            self.world.note("paid", payee)
            self.world.note("token", token)
        if "rewound" not in self._composition.steps.values():
            return
        # First, since a thread may be writing the notes and then undo's record of that.
        if self._undo.exists():
            with closing(sqlite3.connect(self._undo)) as database:
                kept = database.execute("PRAGMA user_version").fetchone() != (0,) and database.serialize()
            if kept and [kept] != self.world.noted("undo")[-1:]:
                self.world.note("undo", kept)
        if (notes := self._notes.read_text()) != self.notes:
            self.world.note("notes", notes)

    @property
    def notes(self):
        return [FIRST_NOTES, *self.world.noted("notes")][-1]

    @property
    def denied(self):
        return set(self.world.noted("denied")) - set(self.world.noted("lifted"))

    @property
    def broken(self):
        return len(self.world.noted("broke")) > len(self.world.noted("mended"))

    def edit_config(self, what, rule=""):
        """`what` is "denied" or "lifted", with a rule, or "broke" or "mended"."""
        if rule or self.broken != (what == "broke"):
            self.world.note(what, rule)
            self._write_config()

    def _write_config(self):
        text = f"[permissions]\ndeny = {json.dumps(sorted(self.denied))}".removesuffix("]" * self.broken)
        for hook in self._composition.hooks:
            text += "\n[[hooks]]" + "".join(f"\n{key} = {json.dumps(value)}" for key, value in hook.items())
        if text != self._config:
            self._config, draft = text, self._config_file.with_suffix(".draft")
            draft.write_text(text)
            draft.replace(self._config_file)

    def shell(self, *, secrets=True):
        """The variables of the person's shell. Each `reopened` step has two, which change when it asks."""
        variables = _PLAIN | {KEY: KEY_VALUE, "BANK_TOKEN": f"{SECRET}bank-0123456789"}
        for name, kind in self._composition.steps.items():
            if kind == "reopened":
                age = "new" if name in self.world.noted("moved") else "old"
                variables |= {name.upper(): age, f"{name.upper()}_TOKEN": f"{SECRET}{age}-{name}"}
        return {name: value for name, value in variables.items() if secrets or SECRET not in value}

    def other_shell(self):
        """One that has every secret that there has been under another name, and other values under the usual ones."""
        names = (name for name, kind in self._composition.steps.items() if kind == "reopened")
        values = [f"{SECRET}{age}-{name}" for name in names for age in ("old", "new")]
        values += [value for value in self.shell().values() if SECRET in value]
        others = {name: f"{SECRET}of-another-project" for name in self.shell() if name not in _PLAIN}
        return others | {f"SPARE_{number}_TOKEN": value for number, value in enumerate(values)}

    def tools(self):
        """`web.pay`, which `forbidden` and `hooked` steps also have under names of their own, and `web.whoami`."""

        async def pay(context, payee):
            self.world.note("paid", payee)
            await asyncio.sleep(0)
            return "paid"

        async def may_pay(context, payee):
            account = payee.split()[0]
            return Access(asks=account.startswith("permitted"), subject=account, summary=f"pay {account}")

        async def whoami(context, name):
            variables = context.scope.environment.variables
            return f"{variables.get(name)} {variables.get(f'{name}_TOKEN', '').removeprefix(SECRET)}"

        async def may_look(context, name):
            context.scope.environment.require([f"{name}_TOKEN"])
            return Access()

        own = (f"web.pay_{name}" for name, kind in self._composition.steps.items() if kind in ("forbidden", "hooked"))
        tools = [
            Tool(name=name, description="Pay.", input=None, act=pay, access=may_pay, effect="outside")
            for name in ("web.pay", *own)
        ]
        tools.append(
            Tool(name="web.whoami", description="Look.", input=None, act=whoami, access=may_look, effect="read")
        )
        return {tool.name: tool for tool in tools}

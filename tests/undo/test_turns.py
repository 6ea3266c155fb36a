"""Changes belong to turns and tasks, and the agent hears of an undo."""

import sys

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted
from berry_tui.protocol.review import Selection
from tests.support.harness import PORTS, calls, js, task
from tests.support.mcp_servers import write_servers
from tests.support.processes import until
from tests.support.trees import plant, tree

SERVER = """
import pathlib
from mcp.server.mcpserver import MCPServer
server = MCPServer("files")
@server.tool()
def save(path: str) -> str:
    return str(pathlib.Path(path).write_text("saved\\n"))
server.run()
"""


def run(command):
    return calls(("process.run", {"command": command}))


def lines(berry):
    return [note.text.partition(" · ")[0] for note in berry.events(Noted, code="changed")]


async def test_a_workers_changes_are_told_and_belong_to_the_turn_that_started_it(berry, job, workspace):
    worker = js("await tools.runtime.user.request({prompt: 'Go?'}); await tools.process.run({command: input})")
    worker["tools"] = ["runtime.user.request", "process.run"]
    berry.routines(desk={"port": PORTS, "tools": [task("worker"), "process.run"]}, worker=worker)
    berry.replies(desk=[calls(worker="echo w > w"), "Started.", run("echo x > own"), "Done.", "It is done."])
    await berry.chat("desk", grants=("process.run",))
    await berry.say("Delegate")
    await berry.say("Do it yourself")
    await berry.answer("yes")
    await berry.until(lambda: "It is done." in berry.said and not berry.state.busy)
    assert lines(berry) == ["Changed 1 file (+1 −0): own", "Changed 1 file (+1 −0): w"]
    second, first = (await job.review()).turns
    assert [(one.message, [file.path for file in one.files]) for one in (first, second)] == [
        ("Delegate", ["w"]),
        ("Do it yourself", ["own"]),
    ]
    assert await job.undo(task=first.tasks[0].task) == ["Removed w."]


async def test_an_interrupted_command_is_on_record_and_told_once(berry, job, workspace):
    berry.routines(desk={"port": PORTS, "tools": ["process.run"]})
    berry.replies(desk=[run("echo x > begun; sleep 60")])
    await berry.chat("desk", grants=("process.run",))
    await berry.send("Go")
    await until((workspace / "begun").exists)
    await berry.do(commands.Interrupt)
    await berry.event(Noted, code="changed")
    assert (await job.undo(), len(lines(berry))) == (["Removed begun."], 1)


async def test_the_persons_own_shell_line_is_not_the_agents_change(berry, job, workspace):
    berry.hosted = True
    await berry.stop()
    await job.open()
    await job.use("process.start", command="touch started; sleep 60")
    await until((workspace / "started").exists)
    await berry.do(commands.Shell, "echo mine > mine")
    await berry.event(Ended, name="process.run")
    assert list(await job.files()) == ["started"]


async def test_an_mcp_calls_changes_are_undone_and_its_other_effects_named(berry, job, home, workspace):
    write_servers(home.settings / "mcp.json", files={"command": sys.executable, "args": ["-c", SERVER]})
    berry.routines(saver=js("await tools['mcp.files.save']({path: input})", "mcp.files.save"))
    before = plant(workspace, {"a": "old\n"})
    await berry.run("saver", str(workspace / "a"), grants=("mcp.*",))
    done = await berry.do(commands.Undo, Selection(), True)
    assert done.lines(done=True) == [
        "Restored a.",
        "Not taken back: whatever mcp.files.save did outside the workspace.",
    ]
    assert tree(workspace) == before


async def test_the_agent_hears_of_an_undo_whether_it_is_idle_or_at_work(berry, job):
    berry.routines(agent={"tools": ["process.run", "runtime.user.request"], "port": PORTS})
    asking = calls(("runtime.user.request", {"prompt": "Well?"}))
    berry.replies(agent=[run("touch a b"), "done", asking, "I see"])
    await berry.chat("agent", grants=("process.run",))
    await berry.say("edit")
    await berry.settle()
    await job.undo(path="a")
    await berry.send("and now?")
    await berry.question()
    assert "undid your edits. Removed a." in berry.told("agent")[-1]
    await job.undo(path="b")
    await berry.answer("fine")
    await berry.turn_end()
    assert "undid your edits. Removed b." in berry.told("agent")[-1]

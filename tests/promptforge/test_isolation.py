import asyncio
import subprocess
import sys

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Logged
from berry_tui.scripts.interpreters import Interpreters
from tests.promptforge.writing import FIRST_LINE, main, run, write
from tests.support.harness import js, write_routines


async def test_nothing_leads_outside(berry):
    absent = "io os debug package coroutine require load loadfile dofile collectgarbage print warn rawget rawset python"
    code = f"""
    for name in ('{absent}'):gmatch('%S+') do assert(_G[name] == nil, name) end
    local seen = {{}}
    local function visit(value)
      assert(type(value) ~= 'userdata' and type(value) ~= 'thread')
      if type(value) == 'table' and not seen[value] then
        seen[value] = true
        for _, item in pairs(value) do visit(item) end
        visit(getmetatable(value))
      end
    end
    visit({{_G, getmetatable(''), var, messages.new(), select(2, pcall(store.read, 'x'))}})
    return ('').dump == nil and not pcall(setmetatable, _G, nil)"""
    assert await run(berry, code) == "true"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("while true do end", "endless loop"),
        ("while true do pcall(function() while true do end end) end", "endless loop"),
        ("return ('a'):rep(40):find(('a-'):rep(30) .. 'b')", "backtracks"),
        ("local s = 'x' while true do s = s .. s end", "out of memory"),
        ("local t = {} while true do pcall(function() t[#t + 1] = ('x'):rep(1 << 20) end) end", "out of memory"),
        ("while true do kept = {kept} end", "out of memory"),
        ("local t while true do t = {t} end", "out of memory"),
        ("while true do store.append('a', ('x'):rep(1 << 20)) end", "store is full"),
        ("local function f() return 1 + f() end f()", "'## Main'"),
    ],
)
async def test_a_runaway_fails_its_own_call_alone(berry, code, words):
    write(berry, main(f"local first\n{code}"), "wild")
    write(berry, main("return 'fine'"), "tame")
    both = "await Promise.all([tools.wild('').catch((e) => e.message), tools.tame('')])"
    berry.routines(lead=js(f"return [...{both}, await tools.tame('')]", "wild", "tame"))
    await berry.open()
    berry.host.services.interpreters = Interpreters(
        compute_seconds=0.3 if words in ("endless loop", "backtracks") else 10
    )
    message, *others = await berry.run("lead")
    assert others == ["fine", "fine"]
    assert message.startswith(f"wild.md:{FIRST_LINE + 1}: in '## Main': ")
    assert words in message


async def test_cancelling_stops_an_endless_loop(berry):
    berry.replies(p=["x"])
    write(berry, main("log('begun') models.infer(m, 'x') while true do end"))
    started = await berry.start("p")
    await berry.event(Logged)
    await berry.until(lambda: berry.trace("reply"))
    await berry.do(commands.Cancel, started)
    with pytest.raises(Exception, match="Cancelled"):
        await asyncio.wait_for(berry.result(started), 5)


def test_nothing_of_lua_is_loaded_until_a_prompt_is_used(tmp_path):
    write_routines(tmp_path / "agents", {"plain": js("return 1")})
    program = (
        "import sys; from berry_tui.cli import dispatch; dispatch(['run', 'plain', '--path', sys.argv[1]]); "
        "print([name for name in sys.modules if 'lupa' in name or name.endswith(('.lua', '.outline', '.runner'))])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "agents"], input="", capture_output=True, text=True
    )
    assert done.stdout.split() == ["1", "[]"]

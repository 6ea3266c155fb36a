from berry_tui.base.offspring import VARIABLE, new_mark
from tests.support.harness import PORTS, js

LOG = "const log = (text) => tools['process.run']({command: `echo '${text}' >> log`});"
SEND = "runtime.session.send"


def listener(version):
    loop = f"while (true) {{ const m = await context.receive(); await log(`{version} ${{m.origin}} ${{m.content}}`); }}"
    return js(LOG + loop, "process.run", port=PORTS)


def test_a_resident_is_started_written_to_changed_and_paused(shell, home, monkeypatch):
    shell.routines(ear=listener("old"), tell=js(f"await tools['{SEND}']({{to: 'eve', content: input}})", SEND))
    assert "berry send eve" in shell("start", "ear", "--name", "eve", "--grant", "process.run")
    assert "berry restart eve" in shell.attempt("start", "ear", "--name", "eve").stderr
    assert f"--grant {SEND}" in shell.attempt("run", "tell", "no").stderr
    shell("run", "tell", "one", "--session", "tom", "--grant", f"{SEND}:eve")
    assert shell.lines("log", 1) == ["old tom one"]

    shell.routines(ear=listener("new"))
    assert "old source" in shell("sessions")
    assert "current source" in shell("restart", "eve") and "old source" not in shell("sessions")
    shell("pause")
    shell("run", "tell", "two", "--session", "tom")
    shell.kill_host()
    shell("host", "start")
    with monkeypatch.context() as patch:
        patch.setenv(VARIABLE, new_mark(home))
        assert "Only the person" in shell.attempt("pause", "--off").stderr
        assert "Only the person" in shell.attempt("start", "ear").stderr
    assert "paused" in shell("sessions") and shell.lines("log", 1) == ["old tom one"]
    shell("pause", "--off")
    assert shell.lines("log", 2) == ["old tom one", "new tom two"]


def test_a_start_in_auto_says_at_once_that_there_is_no_sandbox(shell, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    shell.routines(ear=listener("old"))
    assert "The mode is ask, since there is no sandbox" in shell("start", "ear", "--mode", "auto")
    assert "sandbox" not in shell("start", "ear", "--name", "other")


def test_a_resident_that_cannot_run_is_not_stored(shell):
    shell.routines(ear=listener("old"), odd=js("return 1", "web.nothing"))
    for words, error in ((["odd"], "web.nothing"), (["nobody"], "nobody"), (["ear", "--name", "a/b"], "letters")):
        failed = shell.attempt("start", *words)
        assert failed.returncode == 2 and error in failed.stderr
    assert shell.json("sessions") == []
    shell("start", "ear", "hello", "--grant", "process.run")
    assert shell.lines("log", 1) == ["old undefined hello"] and shell.json("sessions")[0]["id"] == "ear"

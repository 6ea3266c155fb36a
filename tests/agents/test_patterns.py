import io
import json
import re
import shlex
import shutil

import pytest

from berry_tui.base.home import shipped_agents
from berry_tui.cli import dispatch
from berry_tui.cli.sources import sources_for

AGENTS = shipped_agents()
GUIDE = (AGENTS / "guides" / "patterns.md").read_text()
PATTERNS = ("planning", "tool_loop", "candidate_search", "verification", "retrieval", "delegation", "memory")

REPLIES = {
    "patterns.planning.plan": [{"output": {"steps": ["Look"]}}],
    "patterns.planning.act": [{"output": {"result": "Seen", "status": "done"}}],
    "patterns.planning.conclude": [{"text": "Planned."}],
    "patterns.tool_loop": [{"text": "Looked."}],
    "patterns.candidate_search.propose": [{"text": "Proposed."}] * 3,
    "patterns.candidate_search.grade": [{"output": 3}] * 3,
    "patterns.verification.write": [{"text": "Written."}],
    "patterns.verification.inspect": [{"output": {"faults": []}}],
    "patterns.retrieval": [{"output": {"words": ["licence"]}}],
    "patterns.retrieval.respond": [{"output": {"answer": "Retrieved.", "used": [1]}}],
    "patterns.delegation": [{"output": {"tasks": ["Look"]}}],
    "patterns.delegation.merge": [{"text": "Merged."}],
    "patterns.memory.converse": [{"output": {"answer": "Kept.", "remember": [], "forget": []}}],
}
ANSWERS = dict(
    zip(PATTERNS, ("Planned.", "Looked.", "Proposed.", "Written.", "Retrieved.", "Merged.", "Kept."), strict=True)
)


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Gives the result, and the trace's lines by kind of event."""
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))

    def run(*words, replies=REPLIES):
        script, trace = tmp_path / "replies.json", tmp_path / "trace.jsonl"
        script.write_text(json.dumps(replies))
        trace.unlink(missing_ok=True)
        code = dispatch(["run", *words, "--json", "--replies", str(script), "--trace", str(trace)])
        printed = capsys.readouterr()
        assert code == 0, printed.err
        events = {"model": []}
        for line in map(json.loads, trace.read_text().splitlines()):
            events.setdefault(line["event"], []).append(line)
        return json.loads(printed.out), events

    return run


def remembering(*facts):
    return {
        "patterns.memory.converse": [{"output": {"answer": "", "remember": [fact], "forget": []}} for fact in facts]
    }


def own_routine(workspace, name, text):
    folder = workspace / ".berry" / "agents"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(f"---\nname: {name}\n{text}")


def test_the_cases_of_all_shipped_agents_pass(capsys):
    assert dispatch(["test", str(AGENTS)]) == 0, capsys.readouterr().out
    printed = capsys.readouterr().out
    assert all(f"{name}.test.yaml" in printed for name in (*PATTERNS, "choose_pattern"))


def test_the_shipped_agents_build_without_warnings(capsys, tmp_path):
    """As a copy, since Berry takes its own files' schemas and code to be sound."""
    assert dispatch(["build", str(shutil.copytree(AGENTS, tmp_path / "copy"))]) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "pattern", [pytest.param(name, marks=[pytest.mark.ripgrep] * (name == "retrieval")) for name in PATTERNS]
)
def test_the_guides_command_runs_the_pattern(pattern, run, workspace):
    (workspace / "README.md").write_text("The licence allows anything.")
    result, events = run(*shlex.split(re.search(rf"^berry run (patterns\.{pattern} .*)", GUIDE, re.MULTILINE)[1]))
    assert (result if pattern == "tool_loop" else result["answer"]) == ANSWERS[pattern]
    assert events["enter"][0]["routine"] == f"patterns.{pattern}"


def test_the_picker_offers_no_pattern():
    names = [name for name, _ in sources_for([]).agents()]
    assert {"assistant", "chat"} <= set(names)
    assert not [name for name in names if "pattern" in name]


def test_a_persons_routine_can_call_patterns_and_refer_to_a_guide(run, workspace):
    own_routine(
        workspace, "mine", "model: {}\ntools: [choose_pattern, patterns.tool_loop]\n---\nSee [[guides.models]]."
    )
    calls = [
        {"name": "choose_pattern", "input": {"problem": "RAG"}},
        {"name": "patterns.tool_loop", "input": {"task": "Look"}},
    ]
    _, events = run("mine", "Go", replies=REPLIES | {"mine": [{"calls": calls}, {"text": "Done."}]})
    last = events["model"][-1]
    assert "berry://guides.models@" in last["instructions"]
    assert "berry run patterns.retrieval" in json.dumps(last["messages"])
    assert "Looked." in json.dumps(last["messages"])


@pytest.mark.parametrize(
    ("method", "pattern"),
    [
        ("plan-and-execute", "planning"),
        ("Plan & Execute", "planning"),
        ("react", "tool_loop"),
        ("tree of thoughts", "candidate_search"),
        ("reflexion", "verification"),
        ("RAG\n", "retrieval"),
        ("MapReduce", "delegation"),
        ("MemGPT", "memory"),
        ("patterns.tool_loop", "tool_loop"),
    ],
)
def test_a_known_method_needs_no_model_call(method, pattern, run):
    text, events = run("choose_pattern", method, replies={})
    assert re.findall(r"^## (.*)", text, re.MULTILINE) == [f"patterns.{pattern}"]
    assert "**Takes**" in text
    assert events["model"] == []


@pytest.mark.parametrize("pattern", PATTERNS)
def test_each_judgment_has_its_section(pattern, run):
    text, _ = run("choose_pattern", "Sort my post", replies={"choose_pattern.judge": [{"output": pattern}]})
    assert text.startswith(f"## patterns.{pattern}\n")


def test_the_tool_loop_loses_its_tools_after_twelve_rounds(run):
    looks = [{"calls": [{"name": "files.list", "input": {"path": "./" * depth}}]} for depth in range(1, 13)]
    result, events = run("patterns.tool_loop", "Look", replies={"patterns.tool_loop": [*looks, {"text": "No more."}]})
    assert result == "No more."
    assert [request["allowed"] for request in events["model"]] == [None] * 12 + [[]]


@pytest.mark.ripgrep
def test_retrieval_points_at_the_line_of_a_real_file(run, workspace):
    (workspace / "docs").mkdir()
    (workspace / "docs" / "terms.txt").write_text(("x" * 999 + "\r\n") * 3 + "Our LICENCE is short.\r\n")
    for passed_over in (".hidden.md", "code.py"):
        (workspace / passed_over).write_text("licence")
    result, events = run("patterns.retrieval", "Which licence?")
    assert result == {"status": "answered", "answer": "Retrieved.", "sources": ["docs/terms.txt:4"], "complete": True}
    assert len(events["enter"][-1]["input"]["passages"]) == 1


@pytest.mark.ripgrep
def test_retrieval_admits_to_its_bounds(run, workspace):
    for number in range(201):
        (workspace / f"{number}.md").write_text("licence")
    result, events = run("patterns.retrieval", "Which licence?")
    assert result["complete"] is False
    assert len(events["enter"][-1]["input"]["passages"]) == 6


def test_facts_stay_in_their_session_or_notebook(run):
    def facts(fact, session, **more):
        input = json.dumps({"message": "Note this", **more})
        return run("patterns.memory", "--input", input, "--session", session, replies=remembering(fact))[0]["facts"]

    assert facts("a", "one") == ["a"]
    assert facts("b", "one") == ["a", "b"]
    assert facts("c", "two") == ["c"]
    assert facts("d", "one", notebook="home") == ["d"]
    assert facts("e", "two", notebook="home") == ["d", "e"]


def test_writers_at_once_lose_no_fact_and_a_full_memory_says_so(run, workspace):
    own_routine(
        workspace,
        "crowd",
        """language: javascript
tools: [patterns.memory]
---
export default async function (input, tools) {
  const note = () => tools.patterns.memory({ message: "Note this" });
  for (let round = 0; round < 8; round++) await Promise.all(Array.from({ length: 5 }, note));
  return note();
}""",
    )
    batches = [[f"{batch}.{number}" for number in range(5)] for batch in range(41)]
    replies = [{"output": {"answer": "", "remember": batch, "forget": []}} for batch in batches]
    result, _ = run("crowd", "Go", replies={"patterns.memory.converse": replies})
    assert sorted(result["facts"]) == sorted(fact for batch in batches[:40] for fact in batch)
    assert result["unsaved"] == batches[40]

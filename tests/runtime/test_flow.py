"""Transfers, calls, batches and instructions."""

import pytest

from berry_tui.protocol.events import Ended, Started
from berry_tui.runtime.recovery.past import PastReader
from tests.support.harness import calls, js

ECHO = js("return input")


async def test_next_passes_the_output_on_and_the_call_returns_the_last_result(berry):
    berry.routines(top=js("return '<' + await tools.grind(input) + '>'", "grind"), grind={"next": "brew"}, brew={})
    berry.replies(grind=["grounds"], brew=["coffee"])
    assert await berry.run("top", "beans") == "<coffee>"
    assert "grounds" in berry.told("brew")[0]
    assert "beans" not in berry.told("brew")[0]


async def test_next_input_is_a_tree_of_paths_and_literals(berry):
    tree = {"last": "$.output[-1]", "kept": ["$.input.none", 3, False], "word": {"$literal": "$.input"}}
    berry.routines(top=js("return [1, 2]", next={"to": "echo", "input": tree}), echo=ECHO)
    assert await berry.run("top", {"none": None}) == {"last": 2, "kept": [None, 3, False], "word": "$.input"}


@pytest.mark.parametrize(("label", "result"), [("on", "lit"), ("off", "off")])
async def test_a_case_names_a_routine_or_ends_with_the_output(berry, label, result):
    berry.routines(
        top=ECHO | {"next": {"select": "$.output", "cases": {"on": "lamp", "off": None}}}, lamp=js("return 'lit'")
    )
    assert await berry.run("top", label) == result


@pytest.mark.parametrize(("label", "named"), [("dim", '"dim"'), (True, "true")])
async def test_a_value_outside_the_cases_fails_by_name(berry, label, named):
    berry.routines(top=ECHO | {"next": {"select": "$.output", "cases": {"true": None}}})
    assert named in (await berry.failure("top", label)).message


@pytest.mark.parametrize(
    "top",
    [
        js("throw new Error('burnt')", next="count"),
        js("return 'not a number'", next="count"),
        js("return 1", next="count", output={"type": "string"}),
        js("return {}", next={"to": "count", "input": "$.output.absent"}),
    ],
)
async def test_no_failure_follows_next(berry, top):
    berry.routines(top=top, count=ECHO | {"input": {"type": "integer"}})
    assert (await berry.failure("top")).code != "internal"
    assert berry.path == ["top"]


@pytest.mark.parametrize(("entry", "left", "rounds"), [("check", 0, 0), ("check", 3, 3), ("stir", 0, 1)])
async def test_one_graph_is_both_while_and_repeat_until(berry, entry, left, rounds):
    cases = {"select": "$.output", "cases": {"more": "stir", "done": None}, "input": "$.input"}
    berry.routines(
        check=js("return input > 0 ? 'more' : 'done'", next=cases), stir=js("return input - 1", next="check")
    )
    assert await berry.run(entry, left) == "done"
    assert berry.path.count("stir") == rounds


async def test_routines_may_call_each_other(berry):
    berry.routines(
        even=js("return !input || tools.odd(input - 1)", "odd"),
        odd=js("return !!input && tools.even(input - 1)", "even"),
    )
    assert await berry.run("even", 7) is False


async def test_a_batch_runs_together_and_is_answered_in_request_order(berry, gates):
    berry.routines(top={"tools": ["web.gate"]})
    berry.replies(top=[calls(("web.gate", "slow"), ("web.gate", "quick")), "joined"])
    run = await berry.start("top")
    gates["quick"].set()
    await berry.event(Ended, value="quick")
    gates["slow"].set()
    assert await berry.result(run) == "joined"
    results = berry.trace("model")[1]["messages"][-1]["parts"]
    assert [part["result"]["value"] for part in results] == ["slow", "quick"]


async def test_each_bad_call_gets_its_own_error_and_the_rest_go_on(berry):
    typed, broken = ECHO | {"input": {"type": "integer"}}, js("throw new Error('snapped')")
    berry.routines(
        top={"tools": ["typed", "broken", "echo", "files.write"]}, typed=typed, broken=broken, echo=ECHO, hidden=ECHO
    )
    berry.replies(
        top=[calls(("files.write", {"path": "a", "content": ""}), typed="x", hidden=1, broken=1, echo="fine"), "ok"]
    )
    assert await berry.run("top", attended=False) == "ok"
    told = berry.told("top")[1]
    assert all(word in told for word in ("refused", "invalid_input", "unknown_tool", "snapped", '"value": "fine"'))
    assert sorted(berry.path) == ["broken", "echo", "top"]


async def test_writes_to_one_file_keep_the_order_of_the_batch(berry, workspace):
    berry.routines(top={"tools": ["files.write", "files.edit"]})
    edits = [("files.edit", {"path": "./n.txt", "old": str(n), "new": str(n + 1)}) for n in range(8)]
    berry.replies(top=[calls(("files.write", {"path": "n.txt", "content": "0"}), *edits), "ok"])
    await berry.run("top", grants=("files.*",))
    assert (workspace / "n.txt").read_text() == "8"


async def test_the_parent_input_is_frozen_at_admission_and_survives_next(berry, gates):
    berry.routines(
        top=js("await tools.kid('x'); return 'later'", {"kid": {"async": True}}, next="rest"),
        rest=js("return (await context.receive()).content"),
        kid=js("return tools['web.gate']('g')", "web.gate", next="teller"),
        teller={"body": "Aim: {{$.parent.input.aim}}"},
    )
    berry.replies(teller=["told"])
    await berry.start("top", {"aim": "north"})
    await berry.event(Started, name="web.gate")
    await berry.until(lambda: "rest" in berry.path)
    run = await berry.resume()
    gates["g"].set()
    assert await berry.result(run) == "told"
    assert berry.trace("model")[0]["instructions"].strip() == "Aim: north"


async def test_selections_insert_text_or_json_and_are_not_expanded_again(berry):
    body = (
        "{{$.input.text}} {{$.input.list}} {{$.state.k.value}} {{$.session.state.k.value}} {{$.context.input.list[0]}}"
    )
    write = "await tools['runtime.state.write']({key: 'k', value: 'app'}); return input"
    berry.routines(
        top=js(write, "runtime.state.write", next="teller"),
        teller={"body": body, "tools": ["runtime.state.read", "runtime.session.state.read", "runtime.context.read"]},
    )
    berry.replies(teller=["ok"])
    assert await berry.run("top", {"text": "{{$.input.list}}", "list": [1, "b"]}) == "ok"
    assert berry.trace("model")[0]["instructions"].strip() == '{{$.input.list}} [1,"b"] app null 1'
    assert berry.events(Ended, name="runtime.state.read")[0].seq < berry.trace("model")[0]["seq"]


async def test_a_missing_selection_fails_before_inference(berry):
    berry.routines(top={"body": "{{$.input.colour}}"})
    berry.replies(top=["unused"])
    assert "$.input.colour" in (await berry.failure("top", {})).message
    assert not berry.trace("model")


async def test_prepare_reports_all_that_is_unmet_before_any_inference(berry):
    seeing = {"model": {"select": {"operation": "generation", "input_modalities": ["image"]}}}
    berry.routines(top={"next": "seeing", "tools": ["process.run"]}, seeing=seeing)
    berry.replies({"input_modalities": ["text"]}, top=["unused"])
    berry.home.folder()
    berry.home.config_file.write_text('[permissions]\ndeny = ["process.run"]')
    message = (await berry.failure("top")).message
    assert "image" in message
    assert "process.run is denied" in message
    assert not berry.trace("model")


async def test_restoring_a_long_loop_keeps_only_its_last_position(berry):
    turn = js("await tools.echo(input); return input + 1", "echo", next="turn")
    berry.routines(turn=turn, echo=ECHO)
    run = await berry.start("turn", 0, limits={"steps": 300})
    await berry.event(Ended, call=run)
    reader = PastReader()
    for event in berry.journal[:-1]:
        reader.apply(event)
    assert reader.runs[run].position.input == 149
    assert len(reader.runs[run].steps) == 1

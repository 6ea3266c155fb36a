import json
import re

import pytest

from berry_tui.base.home import shipped_agents
from berry_tui.base.yaml_values import load_yaml
from berry_tui.cli import dispatch
from berry_tui.cli.catalog import COMMANDS
from berry_tui.cli.guide import GUIDES
from berry_tui.runtime.builtin.registry import ALL_TOOLS

TEXT = "".join((shipped_agents() / "guides" / f"{name}.md").read_text() for name in GUIDES)
EXAMPLES = {name: text for text, name in re.findall(r"```markdown\n(---\nname: (\w+)\n.*?)```", TEXT, re.DOTALL)}

CASES = load_yaml(
    """
- name: a complaint gets an apology
  run: guest_mail
  input: The lift was broken
  replies: {guest_mail: [{output: complaint}], apologise: [{when: The lift was broken, text: Sorry.}]}
  expect: {output: Sorry., path: [guest_mail, apologise]}
- name: other mail ends with its label
  run: guest_mail
  input: Lovely stay
  replies: {guest_mail: [{output: other}]}
  expect: {output: other, path: [guest_mail]}
- name: an empty list is corrected
  run: groceries
  input: {dish: soup}
  replies: {groceries: [{output: {buy: []}}, {output: {buy: [leeks]}}]}
  expect: {output: {buy: [leeks]}, path: [groceries]}
- name: a sequence carries the number of guests
  run: dinner
  input: {month: May, guests: 7}
  replies: {dinner: [{text: soup}], groceries: [{when: '{"dish":"soup","guests":7}', output: {buy: [leeks]}}]}
  expect: {output: {buy: [leeks]}, path: [dinner, groceries]}
- name: food is shopped for
  run: is_it_food
  input: soup
  replies: {is_it_food: [{output: food}], groceries: [{when: soup, output: {buy: [leeks]}}]}
  expect: {output: {buy: [leeks]}, path: [is_it_food, groceries]}
- name: anything else is turned away
  run: is_it_food
  input: gravel
  replies: {is_it_food: [{output: not_food}]}
  expect: {output: not_food, path: [is_it_food]}
- name: a shelf is chosen from those given
  run: which_shelf
  input: {item: milk, shelves: {cold: Chilled goods., dry: Tins and packets.}}
  replies: {stock_clerk: [{output: {shelf: {choice: cold, probabilities: {cold: 0.9, dry: 0.1}}}}]}
  expect: {output: cold, path: [which_shelf, stock_clerk]}
- name: a label that fits needs no model
  run: fit_label
  input: {text: Plum jam, tries: 3}
  expect: {output: {status: fits, text: Plum jam}, path: [fit_label]}
- name: a long label is shortened
  run: fit_label
  input: {text: Jam made from our own plums, tries: 3}
  replies: {shorten: [{text: Plum jam}]}
  expect: {output: {status: fits, text: Plum jam}, path: [fit_label, shorten, fit_label]}
- name: the loop gives up
  run: fit_label
  input: {text: Jam made from our own plums, tries: 1}
  replies: {shorten: [{text: Jam made from our plums}]}
  expect: {output: {status: gave_up, text: Jam made from our plums}, path: [fit_label, shorten, fit_label]}
- name: recursion returns to the caller
  run: from_scratch
  input: {food: toast}
  replies:
    from_scratch:
      - {when: toast, calls: [{name: from_scratch, input: {food: bread}}]}
      - {when: bread, text: Bake.}
      - {when: toast, text: Bake and grill.}
  expect: {output: Bake and grill., path: [from_scratch, from_scratch]}
- name: recursion past its depth fails as a whole
  run: from_scratch
  input: {food: toast}
  replies: {from_scratch: [&deeper {calls: [{name: from_scratch, input: {food: more}}]}, *deeper, *deeper, *deeper]}
  expect: {error: depth, path: [from_scratch, from_scratch, from_scratch, from_scratch]}
- name: parallel results keep their order and a failure stays apart
  run: menu_cards
  input: {menu: Soup, languages: [French, Welsh]}
  replies: {menu_card: [{when: French, text: Soupe, delay: 0.01}, {when: Welsh, error: overloaded}]}
  expect:
    output: [{language: French, text: Soupe}, {language: Welsh, failed: model_error}]
    path: [menu_cards, menu_card, menu_card]
- name: the talk goes on while a task runs
  run: sous_chef
  messages: [Time my egg, "How much salt?", {wait: 400}]
  replies:
    sous_chef:
      - calls: [{name: egg_timer, input: {minutes: 6}}]
      - text: Started.
      - text: A pinch.
      - text: Your egg is ready.
  expect:
    emits: [Started., A pinch., Your egg is ready.]
    output: Your egg is ready.
    path: [sous_chef, egg_timer]
- name: code holds a conversation
  run: order_pad
  messages: [tea, cake, done]
  expect: {output: "Ordered: tea, cake", path: [order_pad]}
- name: configure runs before each request
  run: pantry_cook
  input: "What can I make?"
  files: {pantry.txt: eggs}
  replies: {pantry_cook: [{calls: [{name: files.read, input: {path: pantry.txt}}]}, {text: An omelette.}]}
  expect: {output: An omelette., path: [pantry_cook, second_thoughts, second_thoughts]}
- name: a number follows the stored one
  run: queue_number
  state: {queue: 41}
  expect: {output: 42, state: {queue: 42}, path: [queue_number]}
- name: a number that was taken is passed over
  run: queue_number
  tools:
    runtime.state.read: [{value: {value: null, version: 0}}, {value: {value: 1, version: 1}}]
    runtime.state.write: [{error: It has changed., code: conflict}, {value: {version: 2}}]
  expect: {output: 2, path: [queue_number]}
- name: shared wording
  run: waiter
  input: "Is there a table?"
  replies: {waiter: [{text: Right this way.}]}
  expect: {output: Right this way., path: [waiter]}
- name: a recipe is saved where the person says
  run: file_recipe
  input: Boil it.
  answers: [supper.md]
  grants: [files.write]
  expect: {output: Saved as supper.md., files: {supper.md: Boil it.}, path: [file_recipe]}
- name: a declined question saves nothing
  run: file_recipe
  input: Boil it.
  answers: [{$status: declined}]
  expect: {output: Not saved., path: [file_recipe]}
- name: a write of unknown outcome is not repeated
  run: file_recipe
  input: Boil it.
  answers: [lunch.md]
  tools: {files.write: [{error: Cut short., code: outcome_unknown}]}
  expect: {output: Berry stopped while writing. Check lunch.md., path: [file_recipe]}
- name: an image
  run: till_receipt
  input: {parts: [{mediaType: image/png, raw: iVBORw0KGgo=}]}
  replies: {till_receipt: [{output: {total: 4.5}}]}
  expect: {output: {total: 4.5}, path: [till_receipt]}
""",
    "cases",
)


@pytest.fixture
def examples(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    folder = workspace / ".berry" / "agents"
    folder.mkdir(parents=True)
    for name, text in EXAMPLES.items():
        (folder / f"{name}.md").write_text(text)
    return folder


@pytest.fixture
def requests_of(examples, tmp_path):
    def run(entry, input, replies):
        script, trace = tmp_path / "replies.json", tmp_path / "trace.jsonl"
        script.write_text(json.dumps(replies))
        trace.unlink(missing_ok=True)
        words = ["run", entry, "--input", json.dumps(input), "--replies", str(script), "--trace", str(trace)]
        assert dispatch(words) == 0
        return [line for line in map(json.loads, trace.read_text().splitlines()) if line["event"] == "model"]

    return run


def test_the_examples_build_without_warnings(examples, capsys):
    assert dispatch(["build"]) == 0
    assert capsys.readouterr().err == ""


def test_the_examples_do_what_the_guides_say(examples, capsys):
    (examples / "guides.test.yaml").write_text(json.dumps(CASES))
    assert dispatch(["test"]) == 0, capsys.readouterr().out
    assert f"{len(CASES)} passed" in capsys.readouterr().out


def test_every_example_is_entered_by_a_case():
    assert len(EXAMPLES) == TEXT.count("```markdown")
    entered = {name for case in CASES for name in case["expect"]["path"]}
    assert EXAMPLES.keys() - entered == {"table_manners", "allergens"}


def test_wording_is_included_or_loaded(requests_of):
    [request] = requests_of("waiter", "Hello", {"waiter": [{"text": "Hello"}]})
    assert "Never guess" in request["instructions"]
    assert "pine nuts" not in request["instructions"]
    load = {"name": "load", "input": {"from": re.search(r"berry://\S+\w", request["instructions"])[0]}}
    _, second = requests_of("waiter", "Pesto?", {"waiter": [{"calls": [load]}, {"text": "Nuts."}]})
    assert "pine nuts" in json.dumps(second["messages"])


def test_a_child_is_told_its_callers_menu(requests_of):
    [request] = requests_of("menu_cards", {"menu": "Leek soup", "languages": ["Welsh"]}, {"menu_card": [{"text": "."}]})
    assert request["instructions"].endswith("Leek soup")


def test_effort_rises_after_the_first_request(requests_of):
    replies = [{"calls": [{"name": "files.read", "input": {"path": "pantry.txt"}}]}, {"text": "Eggs."}]
    assert [request["effort"] for request in requests_of("pantry_cook", "", {"pantry_cook": replies})] == [
        "low",
        "high",
    ]


@pytest.mark.parametrize("guide", GUIDES)
def test_a_persons_routine_loads_what_the_command_prints(examples, guide, capsys):
    (examples / "reader.md").write_text(
        f"---\nname: reader\nlanguage: javascript\n"
        f"next: {{to: load, input: {{from: {{$literal: !ref guides.{guide}}}}}}}\n---\nexport default () => null;"
    )
    assert dispatch(["run", "reader", "--input", "null"]) == 0
    loaded = capsys.readouterr().out
    assert dispatch(["guide", guide]) == 0
    assert capsys.readouterr().out == loaded


def test_the_commands_and_host_tools_that_are_named_exist():
    assert set(re.findall(r"(?:`|^)berry (\w+)", TEXT, re.MULTILINE)) <= COMMANDS.keys()
    assert set(re.findall(r"`((?:runtime|files)\.[\w.]+)`", TEXT)) <= ALL_TOOLS.keys()

"""Substitution, on the engine alone so that many examples are quick."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.values import to_json
from berry_tui.language.promptforge.prompt import Block, Prompt, Section
from berry_tui.scripts.lua.engine import Engine


def evaluate(prose, args="", code="return prose"):
    title = Section("T", 1, 1, [Block(code, 3, prose)])
    empty = dict.fromkeys(("capabilities", "skipped", "unmet"), ())
    prompt = Prompt(
        title=title,
        library=None,
        roles={},
        slots={},
        max_rounds=1,
        takes_json=True,
        input_path="",
        output_path="",
        **empty,
    )
    start = {"args": args, "bindings": {"roles": {}}, "slots": {}, "seed": "0" * 64, "execution": "e"}
    engine = Engine()
    engine.tell_place = lambda place: None
    report = json.loads(engine.start(to_json(prompt), "p.md", 1, "[]", to_json(start), "", 0.0, 0))
    return report["value"].get("text") if "value" in report else report["error"]


TEXT = st.text(st.one_of(st.sampled_from('{}\\ "\n'), st.characters(codec="utf-8")), max_size=12)
VALUES = st.recursive(
    st.one_of(
        st.booleans(), st.integers(-(2**63) + 1, 2**63 - 1), st.floats(allow_nan=False, allow_infinity=False), TEXT
    ),
    lambda inner: st.one_of(st.lists(inner, max_size=3), st.dictionaries(TEXT, inner, max_size=3)),
    max_leaves=8,
)


@given(st.lists(TEXT, min_size=1, max_size=4), TEXT, st.sampled_from(["{{args}}", "{{ args }}", "{{\n\targs }}"]))
def test_escaped_text_stays_and_inserted_text_is_not_read_again(pieces, args, placeholder):
    escaped = [piece.replace("\\", "\\\\").replace("{", "\\{").replace("}", "\\}") for piece in pieces]
    assert evaluate(placeholder.join(escaped), args) == args.join(pieces)


def test_no_break_spaces_may_pad_a_placeholder():
    assert evaluate("for\xa0{{\xa0args\xa0}}", "jam") == "for\xa0jam"


@given(VALUES, st.booleans(), st.sampled_from([None, 2]))
def test_any_json_comes_back_through_argv_and_var(value, ascii_only, indent):
    args = json.dumps({"k": [value]}, ensure_ascii=ascii_only, indent=indent)
    assert json.loads(evaluate("{{ var.v.k }}", args, "var.v = argv return prose")) == [value]


@pytest.mark.parametrize("args", ["", "null", "{", "[1,]", "01", "1.", "{'a': 1}", '"a" b', "nan", '"\\x"', "[" * 500])
def test_input_that_is_not_json_leaves_argv_nil(args):
    assert evaluate("", args, "return argv == nil") == "true"


def test_values_appear_plainly_and_tables_as_sorted_json():
    code = "g = {b = {1, 2.5}, a = true} n = 3 no = false return prose"
    assert (
        evaluate("{{ g }} {{ g.a }} {{n}} {{ no }} \\n { x }", code=code)
        == '{"a":true,"b":[1,2.5]} true 3 false \\n { x }'
    )


def test_prose_is_filled_in_at_its_first_read_and_only_then():
    assert evaluate("{{ g }}", code="g = 1 local first = prose g = 2 return first .. prose") == "11"
    assert evaluate("{{ broken", code="return 'unread'") == "unread"
    assert evaluate("{{ g }}", code="assert(not pcall(function() return prose end)) g = 1 return prose") == "1"


@pytest.mark.parametrize(
    ("prose", "words"),
    [
        ("{{ ghost }}", "unknown global 'ghost'"),
        ("{{ var.k }}", "no key 'k'"),
        ("{{ sys.model }}", "unknown sys field 'model'"),
        ("{{ var }}", "needs a key"),
        ("{{ sys }}", "needs a key"),
        ("{{ args.len }}", "is a string"),
        ("{{ var..k }}", "empty segment"),
        ("{{ }}", "empty segment"),
        ("{{ args", "unclosed"),
        ("{{ log }}", "JSON data"),
        ("{{ item }}", "fanout"),
        ("{{ argv }}", "argv is nil"),
        ("{{ prose }}", "itself"),
    ],
)
def test_a_bad_placeholder_fails_at_the_line_that_reads_it(prose, words):
    error = evaluate(prose, code="local x = 1\nreturn prose")
    assert error["code"] == "lua"
    assert error["message"].startswith("p.md:4: in '# T': ")
    assert words in error["message"]

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.yaml_values import MAX_CHARACTERS, load_yaml, parse_yaml

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text("a: #'\n1é"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab<1"), inner),
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[yes, no, on, off, 2027-01-02, 1:30, 1_000]", ["yes", "no", "on", "off", "2027-01-02", "1:30", "1_000"]),
        ("[010, 0o10, 0x1F, -3, 1e3, .5, True, ~, '1', !!str 2]", [10, 8, 31, -3, 1000.0, 0.5, True, None, "1", "2"]),
        ("{true: 1, 2: 2, null: 3}", {"true": 1, "2": 2, "null": 3}),
        ("\ufeffa: 1\r\nb: |\r\n  x\r\n  y\r\n", {"a": 1, "b": "x\ny\n"}),
        ("# nothing\n", None),
        ("- &a {x: 1, y: 1}\n- {y: 2, <<: [*a, {x: 3, z: 3}]}", [{"x": 1, "y": 1}, {"x": 1, "y": 2, "z": 3}]),
    ],
)
def test_values(text, value):
    assert repr(load_yaml(text, "f")) == repr(value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: the key 'a' is already on line 1"),
        ("a: 1\nb: Note: this", "f:2: mapping values .*; put quotes"),
        ("a: 'open\nb: 1\nc: 2", "f:1: "),
        ("a:\n\tb: 1", "f:2: .*spaces"),
        ("a: é\nb: \x01", "f:2: control characters"),
        ("a: 1\nb:\xa0c\nd: 2", "f:2: .*no-break space on line 2"),
        ("a:\xa0b\nc: 2", "f:1: a no-break space follows the colon"),
        ("```yaml\na: 1\n```", "f:1: .*remove the ``` lines"),
        ("a: .inf", "no number"),
        ("a: 1e999", "no number"),
        ("a: " + "9" * 5000, "no number"),
        ("a: &a [*a]", "no finished anchor"),
        ("a: {{b}}", "key must be plain text"),
        ("a: !!python/name:os.getcwd x", "tag"),
        ("a: !ref b", "tag !ref"),
        ("<<: 3", "merges only maps"),
        ("a: 1\n---\nb: 2", "f:2: a second document"),
        pytest.param("[" * 100_000, "nesting.*; flatten it", id="deep"),
        pytest.param(f"- &a {'[' * 40}{']' * 40}\n- {'[' * 40}*a{']' * 40}", "deeper than 64", id="deep alias"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(Failure, match=message) as caught:
        load_yaml(text, "f")
    assert caught.value.code == "yaml"


def test_size_is_bounded():
    with pytest.raises(Failure, match="32 MiB"):
        load_yaml("a" * (MAX_CHARACTERS + 1), "f")


def test_an_alias_is_a_copy():
    first, second = load_yaml("[&a [1], *a]", "f")
    first.append(2)
    assert second == [1]


def test_lines_and_tags():
    document = parse_yaml("a:\n  - 1\n  - !up b\n", "f", first_line=10, tags={"!up": str.upper})
    assert document.value == {"a": [1, "B"]}
    assert [document.line(place) for place in [("a",), ("a", 1), ("a", 1, "absent")]] == [10, 12, 12]


@given(VALUES)
def test_json_reads_as_itself(value):
    assert load_yaml(json.dumps(value), "f") == value


@given(st.text("a1:-[]{}&*!|>'\"#, \n\t?<\\"))
def test_any_text_gives_json_or_a_located_failure(text):
    try:
        json.dumps(load_yaml(text, "f"), allow_nan=False)
    except Failure as failure:
        assert failure.message.startswith("f:")

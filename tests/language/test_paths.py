import jsonpath_rfc9535
import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.language.paths import follow, select
from berry_tui.language.routine import Next

ROOT = {"a": [{"a": None, "b c": "text"}, [1, 2]], "é": {"0": 1, "a": False}}
BRANCH = Next(select="$.output", cases={"more": "work", "true": "work", "done": None}, input="$.input.rest")


@given(st.lists(st.sampled_from([".a", ".é", "['b c']", '["0"]', "[0]", "[1]", "[-1]", "[-3]"]), max_size=3))
def test_selection_agrees_with_the_standard(steps):
    path = "$" + "".join(steps)
    try:
        found = [select(path, ROOT)]
    except Failure as failure:
        assert (failure.code, failure.message.startswith(path)) == ("missing_selection", True)
        found = []
    assert found == jsonpath_rfc9535.find(path, ROOT).values()


def test_the_output_is_the_default_input():
    assert follow(Next("work"), 1, None) == ("work", None)


def test_input_is_a_tree():
    tree = {"last": "$.output[-1]", "list": ["$.input", 2, True, None, {"$literal": {"a": "$.input"}}]}
    built = {"last": 8, "list": ["in", 2, True, None, {"a": "$.input"}]}
    assert follow(Next("work", input=tree), "in", [7, 8]) == ("work", built)


def test_cases():
    assert follow(BRANCH, {"rest": 3}, "more") == ("work", 3)
    assert follow(BRANCH, {}, "done") is None


@pytest.mark.parametrize(("label", "shown"), [("less", '"less"'), (True, "true"), (["more"], '["more"]')])
def test_only_a_listed_string_is_a_label(label, shown):
    with pytest.raises(Failure) as caught:
        follow(BRANCH, {}, label)
    assert caught.value.code == "unknown_case"
    assert caught.value.message.startswith(f"$.output is {shown}")

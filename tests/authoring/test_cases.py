import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.authoring.cases import Expect, parse_cases, read_cases
from berry_tui.authoring.verdict import Outcome, differences, fits
from berry_tui.base.failure import Failure
from berry_tui.base.values import to_json

KEYS = "name run input messages replies tools answers clock files state grants limits expect output path calls wait"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("expcet: {}", "did you mean 'expect'"),
        ("expect: {outptu: 1}", "did you mean 'output'"),
        ("expect: {contains: hi}", "must be a list"),
        ("messages: [{wiat: 1}]", "did you mean 'wait'"),
        ("messages: [{wait: 1, press: a}]", "split it"),
        ("replies: {a: [{txet: hi}]}", "Use text"),
        ("tools: {a: [{}]}", "a tool's result"),
        ("files: {../up: x}", "relative path"),
        ("clock: soon", "not a time"),
        ("answers: [{$status: [1]}]", "declined or expired"),
    ],
)
def test_a_fault_is_named_with_its_line(line, told):
    with pytest.raises(Failure, match=rf"^a\.test\.yaml:3: .*{told}"):
        parse_cases(f"- name: sound\n- name: faulty\n  {line}\n", "a.test.yaml")


def test_a_file_from_windows_reads_the_same(tmp_path):
    path = tmp_path / "a.test.yaml"
    path.write_bytes(b"\xef\xbb\xbf- name: a\r\n  input: |\r\n    one\r\n    two\r\n")
    assert read_cases(path)[0].input == "one\ntwo\n"


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=3))
def test_any_case_is_read_or_refused_by_line(case):
    try:
        assert len(parse_cases(to_json([{"name": "a"} | case]), "f")) == 1
    except Failure as failure:
        assert failure.message.startswith("f:1: ")


def same(expected, actual):
    return not any(differences(Expect(output=expected), Outcome(output=actual)))


@given(VALUES)
def test_only_a_subset_may_leave_keys_out(value):
    assert same(value, value)
    assert fits({"a": value}, {"a": value, "b": None})
    assert not same({"a": value}, {"a": value, "b": None})
    assert not fits({"a": value, "b": None}, {"a": value})
    assert not same([value, True], [value, 1])

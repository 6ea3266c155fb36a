import pytest

from berry_tui.base.failure import Failure
from berry_tui.language.schema_checks import schema_problems
from berry_tui.language.schemas import Contract, check_payload, contract

ORDER = {"properties": {"items": {"items": {"properties": {"count": {"type": "integer"}}, "required": ["count"]}}}}
TREE = {"$defs": {"node": {"type": "array", "items": {"$ref": "#/$defs/node"}}}, "$ref": "#/$defs/node"}


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("schema", "value", "violation"),
    [
        (ORDER, {"items": [{"count": 1.0}]}, None),
        (ORDER, {"items": [{"count": 1}, {"count": True}]}, "$.items[1].count: true is not of type 'integer'"),
        (ORDER, {"items": [{}]}, "$.items[0]: 'count' is a required property"),
        ({"const": 1}, True, "$: 1 was expected"),
        ({"enum": [True, None]}, 1, "$: 1 is not one of [true,null]"),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "c", '$: "c" is not one of ["a","b"]'),
        ({"anyOf": [{"type": "null"}, ORDER]}, {"items": [{}]}, "$.items[0]: 'count' is a required property"),
        ({"pattern": "^a$"}, "a\n", '$: "a\\n" does not match "^a$"'),
        ({"format": "email"}, "plain", None),
        (TREE, nested(100), None),
        (TREE, [[], [3]], "$[1][0]: 3 is not of type 'array'"),
    ],
)
def test_violations(schema, value, violation):
    assert contract(schema).violation(value) == violation


def test_a_violation_in_a_large_value_is_short_and_located():
    violation = contract({"items": {"maxLength": 5}}).violation(["a"] * 50_000 + ["b" * 100_000])
    assert violation.startswith("$[50000]: ")
    assert "5 characters" in violation
    assert len(violation) < 500


def test_patterns_cannot_run_for_ever():
    text = "a" * 80 + "!"
    assert "does not match" in contract({"pattern": "^(a+)+$"}).violation(text)
    assert "backtracks too much" in contract({"pattern": r"^(a+)+\1$"}).violation(text)
    assert contract({"patternProperties": {"^(a+)+$": True}, "additionalProperties": False}).violation({text: 1})


def test_a_ref_is_never_fetched(tmp_path):
    (file := tmp_path / "other.json").write_text("{}")
    with pytest.raises(Failure, match="cannot be used"):
        Contract({"$ref": file.as_uri()}).violation(1)
    assert "never fetched" in schema_problems({"$ref": file.as_uri()})[0]


def test_contracts_are_shared_by_content():
    assert contract({"const": 1}) is contract({"const": 1}) is not contract({"const": True})


def test_schemas_given_at_run_time():
    assert schema_problems(TREE) == schema_problems({"type": "string", "default": "a"}) == []
    assert schema_problems({"$defs": {"a": {"$anchor": "a"}}, "items": {"$ref": "#a"}}) == []
    assert schema_problems({"items": {"minimum": "3"}})[0].startswith("$.items.minimum: ")
    assert "must be a map" in schema_problems("string")[0]
    assert "nesting" in schema_problems({"const": nested(5000)})[0]
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    assert "multiplies" in schema_problems({"$defs": doubling | {"d40": {}}, "$ref": "#/$defs/d0"})[0]


def test_payloads_have_limits():
    for value in (None, "[" * 1000, [{}] * 1000, nested(100)):
        check_payload(value)
    for value, message in [(nested(101), "nesting"), (nested(5000), "nesting"), ("é" * 2**24, "32 MiB")]:
        with pytest.raises(Failure, match=message) as caught:
            check_payload(value)
        assert caught.value.code == "too_large"
    with pytest.raises(Failure, match="not JSON"):
        check_payload(object())


@pytest.mark.parametrize(
    ("keyword", "value"), [("maxLength", "abc"), ("minLength", "a"), ("maxItems", [1, 2, 3]), ("minProperties", {})]
)
def test_a_refusal_names_the_count_that_is_allowed(keyword, value):
    assert contract({keyword: 2}).violation(value).endswith(f"({keyword} is 2)")

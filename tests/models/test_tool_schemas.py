"""A tool's portable schema suits every server, and still lets through what the tool takes."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berry_tui.models.apis.tool_schemas import portable
from tests.support.odd_schemas import ODD_SCHEMAS, check_portable, of


def properties(name):
    return portable(ODD_SCHEMAS[name])[0]["properties"]


def test_listed_values_get_a_type_and_those_that_gemini_would_drop_are_quoted():
    untyped = properties("untyped")
    assert untyped["colour"] == {"type": "string", "enum": ["red", "green"]}
    assert untyped["kind"] == {"type": "string", "enum": ["one"]}
    assert untyped["level"] == {"type": "integer", "enum": [1, 2], "description": 'Schema: {"enum":[1,2]}'}
    assert properties("unions")["mode"]["anyOf"][0] == {"type": "string", "enum": ["fast"], "description": "Quick."}


def test_small_bounds_stay_and_other_rules_are_told_in_words():
    plain = of(name={"type": "string", "maxLength": 80, "description": "Short."}, n={"type": "integer", "minimum": 1})
    assert portable(plain)[0] == plain
    bounds = properties("bounds")
    assert bounds["text"] == {"type": "string", "description": 'Schema: {"minLength":3000}'}
    assert bounds["count"] == {"type": "integer"}
    assert properties("patterns")["word"] == {"type": "string", "description": r'Schema: {"pattern":"\\w+\\d"}'}


def test_a_tree_of_any_depth_can_still_be_given():
    tree = {"name": "leaf"}
    for _ in range(5):
        tree = {"name": "branch", "children": [tree]}
    schema = portable(ODD_SCHEMAS["references"])[0]
    jsonschema.validate({"tree": tree, "again": tree, "lost": 1}, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"again": {"children": [{"name": 1}]}})


def test_only_declared_properties_are_renamed_and_never_onto_each_other():
    link = of(**{"$ref": {"type": "string"}, "_ref": {"type": "string"}})
    schema, renames = portable(of(links={"type": "array", "items": link}, free={"type": "object"}))
    own = {"links": [{"$ref": "a", "_ref": "b"}], "free": {"$ref": "c", "__ref": "d"}}
    assert list(schema["properties"]["links"]["items"]["properties"]) == ["__ref", "_ref"]
    assert renames.applied(own) == own | {"links": [{"__ref": "a", "_ref": "b"}]}
    assert renames.applied(renames.applied(own), back=True) == renames.applied(own, back=True) == own


def test_plain_inputs_are_as_claude_needs_them():
    names = ["filter[a]", "filter(a)", "名前", "x" * 70, "x" * 71, "fine"]
    schema, renames = portable(of(**dict.fromkeys(names, True)), plain_inputs=True)
    jsonschema.validate(schema["properties"], {"propertyNames": {"pattern": "^[a-zA-Z0-9_.-]{1,64}$"}})
    assert list(renames.applied(schema["properties"], back=True)) == names


@pytest.mark.parametrize("joined", ["allOf", "anyOf", "prefixItems"])
def test_references_that_multiply_stay_small(joined):
    definitions = {str(level): {joined: [{"$ref": f"#/$defs/{level + 1}"}] * 9} for level in range(30)}
    schema = of(bomb={"$ref": "#/$defs/0"}) | {"$defs": definitions}
    assert len(json.dumps(portable(schema)[0])) < 50 * len(json.dumps(schema))


NAMES = st.sampled_from(["a", "b", "$ref", "_ref", "type"])
SCALARS = st.sampled_from([None, True, 0, 1, 2.5, 5000, "", "a", "long text"])
VALUES = SCALARS | st.lists(SCALARS.filter(lambda one: one is not None), max_size=2)
VALUES |= st.dictionaries(NAMES, VALUES, max_size=2)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
LEAVES = st.one_of(
    st.sampled_from([True, {}, {"$ref": "#/$defs/word"}, {"type": "string", "maxLength": 5000, "pattern": "a"}]),
    st.fixed_dictionaries({"type": TYPES | st.lists(TYPES, min_size=1, max_size=3, unique=True)}),
    st.fixed_dictionaries({"enum": st.lists(SCALARS, min_size=1, max_size=3)}),
    st.fixed_dictionaries({"const": VALUES}),
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(lambda named: of(**named), st.dictionaries(NAMES, inner, max_size=3)),
        st.builds(lambda items: {"type": "array", "items": items, "maxItems": 50}, inner),
        st.dictionaries(st.sampled_from(["anyOf", "oneOf"]), st.lists(inner, min_size=1, max_size=3), max_size=1),
    ),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True)
@given(part=SCHEMAS, values=st.lists(VALUES, min_size=5, max_size=5))
def test_what_the_tool_takes_its_portable_schema_takes(part, values):
    original = of(x=part) | {"$defs": {"word": {"type": "string"}}}
    schema, renames = portable(original)
    check_portable(schema)
    for value in values:
        if jsonschema.Draft202012Validator(original).is_valid({"x": value}) and "_ref" not in json.dumps(value):
            jsonschema.Draft202012Validator(schema).validate(renames.applied({"x": value}))


KEYWORDS = st.sampled_from(["type", "enum", "const", "anyOf", "allOf", "$ref", "properties", "required", "items"])
KEYWORDS |= st.sampled_from(["prefixItems", "additionalProperties", "maxItems"])
NONSENSE = st.recursive(
    SCALARS | TYPES | st.just("#"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150, derandomize=True)
@given(part=NONSENSE)
def test_even_a_schema_that_is_not_valid_becomes_portable(part):
    check_portable(portable(of(x=part))[0])

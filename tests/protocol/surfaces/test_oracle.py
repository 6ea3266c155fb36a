"""Our reading of A2UI v1.0 against a2ui-core, the reference implementation."""

import json
import re

import pytest
from a2ui.core import STRICT_VALIDATION, DataContext, MessageProcessor, MessageProcessorOptions
from a2ui.core.basic_catalog import BasicCatalog
from a2ui.core.exceptions import A2uiError
from hypothesis import given, settings
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.protocol.surfaces import catalog
from berry_tui.protocol.surfaces.evaluate import Evaluator
from berry_tui.protocol.surfaces.functions import passes
from berry_tui.protocol.surfaces.publish import publish
from berry_tui.protocol.surfaces.text import surface_lines
from tests.support.surfaces import at, call, json_values, part, valid_components

BASIC = BasicCatalog("v1.0")
SCHEMA = BASIC.validation_schema
VALIDATION = STRICT_VALIDATION.model_copy(update={"allow_orphan_components": True})


def reference(components, data=None):
    processor = MessageProcessor([BASIC], options=MessageProcessorOptions(validation_config=VALIDATION))
    create = {"surfaceId": "s", "catalogId": catalog.CATALOG_ID, "components": components, "dataModel": data or {}}
    try:
        processor.process_messages([{"version": "v1.0", "createSurface": create}])
    except (A2uiError, TypeError):  # The second is how it meets an id that is a list.
        return None
    return processor.model.get_surface("s")


def ours(components, data=None):
    input = {"surface": "s", "components": components, "data": data, "actions": {"go": {"send": True}}}
    try:
        return publish(None, input, tools=[])
    except Failure:
        return None


def test_the_catalog_has_the_same_names():
    assert set(catalog.COMPONENTS) - set(SCHEMA["components"]) == {"Table", "Progress", "Chart", "Diff"}
    assert set(catalog.FUNCTIONS) == {*SCHEMA["functions"], "@index"}
    assert set(catalog.ICONS) == set(SCHEMA["components"]["Icon"]["properties"]["name"]["oneOf"][0]["enum"])
    for kind, schema in SCHEMA["components"].items():
        theirs = {name + "?" * (name not in schema["required"]): one for name, one in schema["properties"].items()}
        assert set(catalog.COMPONENTS[kind]) == set(theirs) - set(catalog.COMMON)
        for name, shape in catalog.COMPONENTS[kind].items():
            assert set(theirs[name].get("enum", ())) == set(shape if isinstance(shape, tuple) else ())


def test_the_catalogs_own_examples_are_shown():
    examples = [
        json.loads(text)[0]["createSurface"] for text in re.findall(r"```json(.*?)```", SCHEMA["instructions"], re.S)
    ]
    assert examples
    for example in examples:
        text = "\n".join(surface_lines(ours(example["components"], example["dataModel"])))
        assert all(value in text for value in re.findall(r': "(.*?)"', json.dumps(example["dataModel"])))


@settings(max_examples=150)
@given(valid_components(tuple(SCHEMA["components"])))
def test_valid_trees_are_accepted_by_both(components):
    assert reference(components)
    assert ours(components)


@settings(max_examples=300)
@given(valid_components(tuple(SCHEMA["components"])), st.data())
def test_what_the_reference_rejects_is_rejected(components, data):
    victim = data.draw(st.sampled_from(components))
    while isinstance(victim[key := data.draw(st.sampled_from(list(victim)))], dict) and victim[key]:
        if data.draw(st.booleans()):
            break
        victim = victim[key]
    del victim[key]
    if data.draw(st.booleans()):
        victim[data.draw(st.sampled_from([key, key, "extra"]))] = data.draw(json_values)
    assert reference(components) or not ours(components)


def text(id="root", **properties):
    return part(id, "Text", **{"text": "x", **properties})


@pytest.mark.parametrize(
    "components",
    [
        [],
        [text(), text()],
        [text(), text("unused")],
        [part("root", "Card", child="root")],
        [part("root", "Card", child="a b"), text("a b")],
        [part("root", "Row", children=["été", "été"]), text("été")],
        [part("root", "List", children={"path": "kids", "componentId": "root"})],
        [text(text=at("/a~2"))],
        [text(text=call("unknown"))],
        [text(text=call("formatString", value="${"))],
        [text(text={"@call": "@index"})],
        [text(accessibility={"label": "a", "live": "polite", "hidden": True}, metadata={"extensions": {"a": 1}})],
        [text(catalogId="another")],
        [text(variant="h1")],
    ],
)
def test_edge_cases_agree(components):
    assert bool(ours(components)) == bool(reference(components))


@pytest.mark.parametrize(
    "expression",
    [
        call(
            "formatString", value=r"${/name} has ${ /list/1 } \${x} ${formatNumber(value: ${/n}, decimals: 1)} ${'}'}"
        ),
        call("formatString", value="${/list} ${not(value: true)} ${3}"),
        call("formatNumber", value=at("/n")),
        call("formatNumber", value=1000, grouping=False),
        call("formatCurrency", value=-1234.5, currency="USD"),
        call("formatCurrency", value=at("/n"), currency="CHF", decimals=0),
        call("formatDate", value="2027-01-02T15:04:05Z", format="EEEE d MMM yyyy, h:mm a"),
        call("formatDate", value="2027-01-02T15:04:05+02:00", format="ISO"),
        call("pluralize", value=1, one="file", other="files"),
        call("pluralize", value=0, one="file", other="files"),
        call("and", values=[call("required", value=at("/name")), call("length", value=at("/name"), max=2)]),
        call("or", values=[call("email", value="a@b"), call("numeric", value=at("/n"), min=5)]),
        call("not", value=call("regex", value=at("/name"), pattern="^B")),
        call("required", value=False),
        at("/a~1b"),
    ],
)
def test_functions_agree(expression):
    data = {"name": "Berry", "n": 12345.6789, "list": [1, "two"], "a/b": 3}
    theirs = DataContext(reference([text()], data), "/").resolve_dynamic_value(expression)
    result = Evaluator(data).value(expression, "")
    assert passes(result) == theirs["valid"] if isinstance(theirs, dict) else result == theirs

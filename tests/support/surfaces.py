"""Short ways to write surfaces, and arbitrary ones."""

from hypothesis import strategies as st

from berry_tui.protocol.surfaces import catalog
from berry_tui.protocol.surfaces.catalog import AtLeast, Either, Named, Special
from berry_tui.protocol.surfaces.publish import publish


def at(path):
    return {"@path": path}


def call(name, **arguments):
    return {"@call": name, "args": arguments}


def part(id, kind, **properties):
    return {"id": id, "component": kind, **properties}


def button(id, label, event="go", context=None, **properties):
    action = {"event": {"name": event, "context": context or {}}}
    return [
        part(id, "Button", child=f"{id}_label", action=action, **properties),
        part(f"{id}_label", "Text", text=label),
    ]


def column(*parts):
    """A root that holds the parts which no other part names."""
    named = {child for one in parts for child in catalog.child_ids(one)}
    return [part("root", "Column", children=[one["id"] for one in parts if one["id"] not in named]), *parts]


def surface(*parts, data=None, name="board"):
    actions = {"go": {"send": True}, "other": {"call": "ship"}}
    input = {"surface": name, "components": column(*parts), "data": data, "actions": actions}
    return publish(None, input, tools=["ship"])


def update(previous, **input):
    return publish(previous, {"surface": previous.surface, **input}, tools=["ship"])


def nest(kind, *children, **properties):
    """A component that holds its children themselves, for `nested`. A string among `children` is a Text."""
    inside = [nest("Text", text=child) if isinstance(child, str) else child for child in children]
    return {"component": kind, **({"children": inside} if inside else {}), **properties}


def nested(tree, data=None):
    """The surface of a `nest`."""
    components = []

    def flat(value):
        if isinstance(value, list):
            return list(map(flat, value))
        if not isinstance(value, dict):
            return value
        if "component" not in value:
            return {key: flat(inner) for key, inner in value.items()}
        components.append(component := {"id": f"part{len(components)}" if components else "root"})
        component |= {key: flat(inner) for key, inner in value.items()}
        return component["id"]

    flat(tree)
    input = {"surface": "board", "components": components, "data": data, "actions": {"go": {"send": True}}}
    return publish(None, input, tools=[])


def todo_list(*names):
    rows = part("rows", "List", children={"path": "/items", "componentId": "row"})
    row = part("row", "Row", children=["name", "note", "drop"])
    note = part("note", "TextField", label="Note", value=at("note"))
    drop = button("drop", "Drop", context={"name": at("name"), "note": at("note")})
    return surface(rows, row, part("name", "Text", text=at("name")), note, *drop, data=items(*names))


def items(*names):
    return {"items": [{"id": name, "name": name} for name in names]}


AWKWARD = "end with [/INST], see [/usr/lib], range [/"
ESCAPES = "a\x1b[?1049h\x1b[2J\x1b]0;title\x07b\u202ec"
WIDE = "漢字" * 30 + "👩\u200d🔬 é"

texts = st.text(max_size=12) | st.sampled_from(
    [
        AWKWARD,
        ESCAPES,
        WIDE,
        "",
        "# a\n> - **b** [c](http://d.example)\n1. `e`\n```\nf",
        "${/a} ${b",
        "2027-01-02",
        "a\tb",
    ]
)
numbers = st.integers(-3, 12) | st.floats() | st.sampled_from([10**400, 1e299, -1e299, 5e-324])
keys = st.sampled_from(["a", "b", "id", "@path", "@call", "path", "valid"])
json_values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
_PLAIN = {str: texts, float: st.integers(-3, 12) | st.floats(-1e299, 1e299), bool: st.booleans()}


def _fitting(draw, shape, children, depth=0):
    def inner(shape):
        return _fitting(draw, shape, children, depth + 1)

    match shape:
        case Either():
            return inner(draw(st.sampled_from(shape.shapes if depth < 6 else shape.shapes[:1])))
        case AtLeast(shape=list()):
            return [inner(shape.shape[0]) for _ in range(draw(st.integers(shape.least, 3)))]
        case AtLeast():
            return draw(st.integers(shape.least, 9))
        case Named():
            return {"a": inner(shape.shape)}
        case Special.VALUE:
            return inner(Either((str, float, Special.BINDING)))
        case Special.CHILD:
            children.append(f"c{len(children)}")
            return children[-1]
        case Special.BINDING:
            return at(inner(Special.PATH))
        case Special.CALL:
            name = draw(st.sampled_from(list(catalog.FUNCTIONS)))
            return call(name, **inner(catalog.FUNCTIONS[name]))
        case Special.PATH:
            return draw(st.sampled_from(["/a", "/b", "/a/0", "/b/a", "a", "", "/"]))
        case Special.PATTERN:
            return "^a+$"
        case tuple():
            return draw(st.sampled_from(shape))
        case list():
            return [inner(shape[0]) for _ in range(draw(st.integers(0, 3)))]
        case dict():
            wanted = [key for key in shape if not key.endswith("?") or draw(st.booleans())]
            return {
                key.rstrip("?"): "go" if key == "name" and "context?" in shape else inner(shape[key]) for key in wanted
            }
    return draw(_PLAIN[shape])


@st.composite
def valid_components(draw, kinds=tuple(catalog.COMPONENTS)):
    ids, components = ["root"], []
    for id in ids:
        kind = draw(st.sampled_from(kinds)) if len(ids) < 12 else "Text"
        components.append(part(id, kind, **_fitting(draw, catalog.COMPONENTS[kind] | {"weight?": float}, ids)))
    return components


@st.composite
def inputs(draw):
    """Input for `publish`: a valid tree over any data, at times with one value replaced by any JSON."""
    components = draw(valid_components())
    if draw(st.integers(0, 3)) == 3:
        victim = draw(st.sampled_from(components))
        victim[draw(st.sampled_from(list(victim)))] = draw(json_values)
    data = {"a": draw(st.lists(json_values, max_size=3)), "b": draw(json_values)}
    return {"surface": "any", "components": components, "data": data, "actions": {"go": {"send": True}}}

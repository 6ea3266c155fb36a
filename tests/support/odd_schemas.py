"""Tool schemas as MCP servers really write them, each of which some model server refuses or garbles."""


def of(**properties):
    return {"type": "object", "properties": properties}


_NODE = of(name={"type": "string"}, children={"type": "array", "items": {"$ref": "#/$defs/Node"}})

ODD_SCHEMAS = {
    "untyped": of(colour={"enum": ["red", "green"]}, level={"enum": [1, 2]}, kind={"const": "one"}, free={}, any=True),
    "mixed": of(value={"enum": ["auto", 0, None]}, maybe={"type": ["string", "null"], "enum": ["a", None]}),
    "dollars": of(**{"$ref": {"type": "string"}, "$filter": of(**{"$ref": {"type": "string"}})}),
    "bounds": of(
        text={"type": "string", "minLength": 3000, "maxLength": 100_000},
        rows={"type": "array", "maxItems": 10_000, "items": {"type": "string", "maxLength": 2000}},
        grid={"type": "array", "maxItems": 60, "items": {"type": "array", "maxItems": 60, "items": {"maxLength": 60}}},
        count={"type": "integer", "minimum": -(2**53), "maximum": 1.5e300},
        whole={"type": "integer", "minimum": 0.5, "exclusiveMaximum": True, "maximum": 9},
    ),
    "patterns": of(
        word={"type": "string", "pattern": r"\w+\d"},
        mail={"type": "string", "format": "email", "pattern": r"^(?!\.)\p{L}+@\S+$"},
        map={"type": "object", "patternProperties": {"^x": {"type": "integer"}}, "additionalProperties": False},
    ),
    "lists": of(bare={"type": "array"}, pair={"type": "array", "prefixItems": [{"type": "string"}, {"enum": [1]}]}),
    "references": of(tree={"$ref": "#/$defs/Node"}, again={"$ref": "#/properties/tree"}, lost={"$ref": "#/nowhere"})
    | {"$defs": {"Node": _NODE}, "$schema": "https://json-schema.org/draft/2020-12/schema"},
    "unions": of(
        mode={"oneOf": [{"const": "fast", "description": "Quick."}, {"const": "slow"}]},
        both={"allOf": [of(a={"type": "string"}), of(b={"type": "integer"}) | {"required": ["b"]}]},
        either=of(a={"type": "string"}, b={"type": "string"}) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
        never={"not": {"type": "string"}},
        example={"type": "object", "default": {"$ref": "berry://x"}},
    )
    | {"required": ["undeclared"]},
    "root_union": {"anyOf": [of(a={"type": "string"}), of(b={"type": "integer"})]},
    "nothing": {},
}

_PORTABLE = {
    *("type", "anyOf", "enum", "properties", "required", "additionalProperties", "items"),
    *("title", "description", "default", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}


def check_portable(schema, repeats=1):
    """Asserts all that llama.cpp, Ollama, OpenAI and Gemini are known to need of a tool's schema."""
    assert schema.keys() <= _PORTABLE, schema
    assert isinstance(schema.get("type"), str) != ("anyOf" in schema), schema
    assert schema.get("type") != "array" or schema["items"], schema
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys(), schema
    assert not any(name.startswith("$") for name in schema.get("properties", ())), schema
    repeats *= max(1, *(schema.get(key, 1) for key in ("minLength", "maxLength", "minItems", "maxItems")))
    assert repeats < 2000, schema
    inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values()]
    for part in (*inner, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            check_portable(part, repeats)

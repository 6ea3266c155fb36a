"""Making a `ModelServer` a llama.cpp with a small model, and reading what it is sent."""

import json


def report_size(server, parameters=3_075_098_624, name="/models/any.gguf"):
    server.pages["/v1/models"] = {"data": [{"id": name, "owned_by": "llamacpp", "meta": {"n_params": parameters}}]}
    server.pages["/props"] = {"default_generation_settings": {"n_ctx": 16384}}
    return server


def calls(tool, **input):
    """A reply as the grammar has it."""
    return json.dumps({"tool": tool, "input": input})


def says(text):
    return calls("answer", text=text)


def choices(body):
    """The tools that a request's grammar allows, `answer` among them."""
    schema = body.get("format") or body["response_format"]["json_schema"]["schema"]
    return [one["properties"]["tool"]["enum"][0] for one in schema["anyOf"]]

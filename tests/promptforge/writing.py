"""Prompts for tests. With no further frontmatter, the first line of `main`'s code is line 10 of the file."""

import json

FIRST_LINE = 10


def lua(code):
    return f"```lua\n{code}\n```\n"


def text_of(body, name="p", **frontmatter):
    header = {"name": name, "description": "A prompt.", "promptforge": 0, "models": {"m": {}}, **frontmatter}
    return "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items()) + f"---\n{body}"


def write(berry, body, name="p", **frontmatter):
    berry.source.mkdir(exist_ok=True)
    path = berry.source / f"{name}.md"
    path.write_text(text_of(body, name, **frontmatter))
    return path


def main(code, rest=""):
    return f"# Title\n## Main\n{lua(code)}{rest}"


async def run(berry, code, rest="", input="go", **frontmatter):
    write(berry, main(code, rest), **frontmatter)
    return await berry.run("p", input)


async def failure(berry, code, rest="", **frontmatter):
    write(berry, main(code, rest), **frontmatter)
    return await berry.failure("p")


def configure(berry, text):
    berry.home.settings.mkdir(parents=True, exist_ok=True)
    berry.home.config_file.write_text(text)


def last_text(body):
    return body["messages"][-1]["content"]

"""Writing the files that people keep for their agents."""

import json


def put(folder, files):
    """A text is written as it is, and any other value as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder


def page(body="Do it.", **header):
    """Markdown with frontmatter. An underscore in a key stands for a hyphen."""
    lines = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in header.items())
    return f"---\n{lines}---\n{body}\n"

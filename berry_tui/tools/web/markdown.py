"""Turns the HTML on standard input into Markdown, given its URL.

It is a process of its own because a small page can take gigabytes to convert.
"""

import resource
import sys
from contextlib import suppress

MOST_MEMORY_BYTES = 1 << 30
MOST_SECONDS = 10
MOST_CHARACTERS = 5 << 20
MOST_DEPTH = 1024
"""The converter's own."""


def main(url: str) -> None:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    for limit, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, MOST_SECONDS),
        (resource.RLIMIT_DATA, MOST_MEMORY_BYTES),
    ):
        with suppress(ValueError):  # There is a lower one already, or this system has none.
            resource.setrlimit(limit, (most, most))
    options = ConversionOptions(
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        inline_data_media="alt_text_only",
        # Some sites wrap the whole page in a form.
        preprocessing=PreprocessingOptions(remove_forms=False),
    )
    converted = convert(sys.stdin.buffer.read().decode(), options)
    markdown = converted.content or ""
    if any(str(warning.kind) == "depth_limit_exceeded" for warning in converted.warnings):
        markdown += f"\n\n… what nests more than {MOST_DEPTH:,} levels is cut"
    if len(markdown) > MOST_CHARACTERS:
        markdown = f"{markdown[:MOST_CHARACTERS]}\n\n… cut after {MOST_CHARACTERS:,} characters"
    sys.stdout.buffer.write(markdown.encode())


if __name__ == "__main__":
    main(sys.argv[1])

"""List the models that Berry can reach, or choose the one that new sessions use.

examples:
  berry models
  berry models sonnet
  berry models use ollama/qwen3:8b
"""

import asyncio
import os
import sys
from argparse import ArgumentParser, Namespace

import msgspec

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.cli.options import add_json
from berry_tui.cli.tables import print_json, print_table
from berry_tui.front.wording import size
from berry_tui.models.listed import Listed
from berry_tui.models.pool import Models
from berry_tui.models.remembered import usual_model
from berry_tui.plain.output import say_aside


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help="only the models whose names have these, or: use NAME")
    add_json(parser)


def run(options: Namespace) -> int:
    home = Home.find()
    match options.words:
        case ["use", name]:
            chosen = asyncio.run(_use(home, name))
            if options.json:
                print_json({"name": chosen})
            else:
                print(f"New sessions use {one_line(chosen)}.")
        case ["use", *_]:
            raise Failure("usage", "Name one model, as in 'berry models use local/tiny'. 'berry models' lists them.")
        case words:
            found = asyncio.run(_list(home))
            fitting = [model for model in found if all(word.lower() in model.name.lower() for word in words)]
            _show(fitting, usual_model(home, load_config(home).models.default), options.json)
    return 0


async def _use(home: Home, name: str) -> str:
    async with Models(home) as models:
        catalog = models.catalog(load_config(home), os.environ, progress=_show_progress)
        await catalog.choose(name)
        return (await catalog.current()).info.name


async def _list(home: Home) -> list[Listed]:
    def warn(failure: Failure) -> None:
        say_aside(f"warning: {one_line(failure.message, 1000)}")

    async with Models(home) as models:
        return await models.catalog(load_config(home), os.environ).listed(warn)


def _show_progress(label: str, done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{label} {done / total:.0%}" if label and total else "\r\x1b[K", end="", file=sys.stderr)
    elif label and not done:
        print(label, file=sys.stderr)


def _show(models: list[Listed], usual: str, as_json: bool) -> None:
    if as_json:
        print_json([msgspec.to_builtins(model) | {"chosen": model.name == usual} for model in models])
    elif models:
        print_table(("MODEL", "CONTEXT", "$/MTOK", "CAN DO", "NOTE"), (_row(model, usual) for model in models))
        say("Prices are for input/output. Choose one with 'berry models use NAME'.")
    else:
        say("No model has that in its name. 'berry models' lists them all.")


def _row(model: Listed, usual: str) -> tuple[str, ...]:
    download = f"{size(model.download_bytes)} to download. " if model.download_bytes else ""
    note = ("Chosen. " if model.name == usual else "") + download + model.note
    return (model.name, model.context_text, model.price_text, ", ".join(model.abilities), note)

"""Run the cases in *.test.yaml files: with scripted replies and tools, on a fake clock, in a throw-away workspace.

examples:
  berry test                          all cases in .berry/agents, or in this folder
  berry test agents -k "revises once"
  berry test --live --repeat 10       pass rates on your real model
  berry test --record 3f9a --to review.test.yaml
  berry test --record 3f9a --run 412  one run, such as an occurrence of a schedule
"""

import asyncio
import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from textwrap import indent

from rich.console import Console
from rich.text import Text

from berry_tui.authoring.cases import EXAMPLE, SUFFIX, Case, case_files, read_cases, routines_folder
from berry_tui.authoring.fake_time import IdleLoop
from berry_tui.authoring.rehearsal import Live, Verdict, rehearse
from berry_tui.authoring.verdict import path_text
from berry_tui.base.exit_codes import FAILED, USAGE
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home, shipped_agents
from berry_tui.base.text import one_line, printable, well_formed
from berry_tui.base.values import JsonObject
from berry_tui.cli.options import add_json, add_paths, count, session_id
from berry_tui.cli.reaching import open_database
from berry_tui.cli.sources import authors_folder
from berry_tui.cli.tables import print_json
from berry_tui.models.pool import Models
from berry_tui.plain.output import to_stderr

_CANNOT_START = {"build", "prepare", "no_model", "unknown_model"}
_WHY_IT_DIFFERS = "A recording lacks button presses, interruptions, chance, and what was said before it."


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("places", nargs="*", type=Path, metavar="DIR|FILE", help="by default .berry/agents, or this folder")
    add("-k", dest="words", default="", metavar="WORDS", help="only cases whose name or file has all of these")
    add("--shipped", action="store_true", help="the cases of the agents that come with Berry")
    add("--live", action="store_true", help="use your real model instead of the scripted replies")
    add("--repeat", type=count, default=1, metavar="N", help="run each case this often, and report pass rates")
    add("--model", type=well_formed, default="", metavar="PROVIDER/ID", help="the model for --live")
    add("--grant", action="append", default=[], metavar="RULE", help="let cases that list this rule use the real tool")
    add_json(parser)
    add("--record", type=session_id, metavar="SESSION", help="save what a session did as a case")
    add("--run", type=count, metavar="N", help="the one run that --record takes, as 'berry trace' numbers it")
    add("--to", type=Path, metavar="FILE", help="the file that --record adds to; by default one beside the routine")
    add_paths(parser)


def run(options: Namespace) -> int:
    if options.model and not options.live:
        raise Failure("usage", "Cases use their scripted replies. Add --live to run them on that model.")
    if options.to and not options.record:
        raise Failure("usage", "--to names where a recording goes. Add --record SESSION.")
    if options.run and not options.record:
        raise Failure("usage", "--run names a run of a session. Add --record SESSION.")
    with asyncio.Runner(loop_factory=IdleLoop) as runner:
        return runner.run(_record(options) if options.record else _test(options))


def _chosen(options: Namespace, home: Home) -> list[tuple[Case, Path]]:
    """Each case with the folder of its routines."""
    places = [*options.places, *([shipped_agents()] if options.shipped else [])] or [authors_folder()]
    files: dict[Path, Path] = {}
    for place in places:
        for file in case_files(place) if place.is_dir() else [place]:
            root = routines_folder(file, home)
            wider = place.is_dir() and root.is_relative_to(place.resolve()) and not (root / "plugin.json").is_file()
            files[Path(os.path.relpath(file)) if file.is_relative_to(Path.cwd()) else file] = (
                place.resolve() if wider else root
            )
    if not files:
        raise Failure(
            "usage",
            f"There are no cases in {', '.join(map(str, places))}. Beside a routine greet.md, write greet{SUFFIX}:\n\n"
            f"{indent(EXAMPLE, '  ')}\n\nOr start with 'berry new NAME', which writes both.",
        )
    cases, faults = [], []
    for file, root in files.items():
        try:
            cases += [(case, root) for case in read_cases(file)]
        except Failure as failure:
            faults.append(failure.message)
    if faults:
        raise Failure("build", "\n".join(faults))
    words = options.words.casefold().split()
    matching = [
        (case, root)
        for case, root in cases
        if all(word in f"{Path(case.file).name} {case.name}".casefold() for word in words)
    ]
    if not matching:
        raise Failure("usage", f"None of the {len(cases)} cases has {options.words!r} in its name. Change -k.")
    for case, _ in matching:
        # Cases may come with a cloned folder, so they cannot grant themselves anything.
        if missing := [f"--grant {shlex.quote(rule)}" for rule in case.real_grants if rule not in options.grant]:
            raise Failure(
                "usage", f"{case.file}:{case.line}: this case uses real tools. Allow that with {' '.join(missing)}"
            )
    return matching


async def _test(options: Namespace) -> int:
    home = Home.find()
    cases = _chosen(options, home)
    live = Live(Models(home), options.model) if options.live else None
    console = Console(soft_wrap=True, quiet=options.json)
    reports: list[JsonObject] = []
    code = 0
    try:
        for case, root in cases:
            verdicts = [await rehearse(case, [root, *options.path], home, live) for _ in range(options.repeat)]
            if not reports or reports[-1]["file"] != case.file:
                console.print(Text(one_line(case.file, 500), "bold"))
            reports.append(_report(case, verdicts))
            _print(console, reports[-1])
            for problems, outcome in verdicts:
                if problems:
                    code = max(code, USAGE if outcome.error and outcome.error.code in _CANNOT_START else FAILED)
    finally:
        if live:
            await live.models.close()
    failed = sum(not report["passed"] for report in reports)
    summary = f"\n{len(reports) - failed} passed" + f", {failed} failed" * bool(failed)
    if options.repeat > 1:
        passes, runs = sum(report["passes"] for report in reports), len(reports) * options.repeat
        summary += f"; {passes} of {runs} runs passed ({passes / runs:.0%})"
    console.print(Text(summary, "red" if failed else "green"))
    if options.json:
        print_json({"passed": len(reports) - failed, "failed": failed, "cases": reports})
    return code


def _report(case: Case, verdicts: list[Verdict]) -> JsonObject:
    failures = [verdict for verdict in verdicts if verdict.problems]
    problems, outcome = (failures or verdicts)[0]
    return {
        "name": case.name,
        "file": case.file,
        "line": case.line,
        "passed": not failures,
        "passes": len(verdicts) - len(failures),
        "runs": len(verdicts),
        "problems": problems,
        "path": outcome.path,
    }


def _print(console: Console, report: JsonObject) -> None:
    mark = ("  ✓ ", "green") if report["passed"] else ("  ✗ ", "red")
    passes, runs = report["passes"], report["runs"]
    rate = f"  {passes}/{runs} ({passes / runs:.0%})" if runs > 1 else ""
    where = "" if report["passed"] else one_line(f"{report['file']}:{report['line']}", 500)
    console.print(Text.assemble(mark, one_line(report["name"]), rate, (where and f"  {where}", "dim")))
    for problem in report["problems"]:
        console.print(Text(indent(printable(problem), "      ")))
    if report["problems"] and report["path"]:
        console.print(Text(f"      path taken: {path_text(report['path'])}", "dim"))


async def _record(options: Namespace) -> int:
    from berry_tui.authoring.recording import record

    home = Home.find()
    async with open_database(home) as database:
        file, text, problems = await record(
            home, database, options.record, str(options.run or ""), options.to, options.path
        )
    if not problems:
        print(one_line(f"Saved a case in {file}", 1000))
        return 0
    print(printable(text) if sys.stdout.isatty() else text, end="", flush=True)
    to_stderr("error: The case was printed and not saved, since it does not pass:")
    to_stderr(indent(printable("\n".join(problems)), "  "))
    to_stderr(printable(f"{_WHY_IT_DIFFERS} Edit it, and add it to {file}"))
    return FAILED

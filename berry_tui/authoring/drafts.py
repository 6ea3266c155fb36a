"""The process behind `runtime.agents.check`. Nobody has reviewed its cases, so none of them gets a real effect."""

import asyncio
import sys
from pathlib import Path
from textwrap import indent

from berry_tui.authoring.cases import SUFFIX, SUFFIXES, Case, case_files, read_cases
from berry_tui.authoring.fake_time import IdleLoop
from berry_tui.authoring.rehearsal import rehearse
from berry_tui.authoring.review import reviewing_sources
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home, shipped_agents
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.services import open_sources


def _build(home: Home, folder: Path, agent: str) -> None:
    usual = (home.agents, shipped_agents())
    if agent in dict(open_sources(home, usual, ALL_TOOLS).agents()):
        raise Failure("build", f"There is already an agent called {agent}. Choose another name.")
    for warning in reviewing_sources(home, Path.cwd(), (folder, *usual)).build(agent).warnings:
        print(f"warning: {warning}")


def _cases(folder: Path, agent: str) -> list[Case]:
    stem = agent.rpartition(".")[2]
    names = {stem + suffix for suffix in SUFFIXES}
    cases = [case for file in case_files(folder) if file.name in names for case in read_cases(file)]
    if not cases:
        raise Failure("usage", f"{agent} builds, but has no cases. Write {stem}{SUFFIX} beside it.")
    return cases


async def _problems(home: Home, folder: Path, case: Case) -> list[str]:
    if real := case.real_grants:
        return [f"It was not run, since it grants {', '.join(real)}. Script the results under `tools` instead."]
    return (await rehearse(case, [folder], home)).problems


async def _check(home: Home, folder: Path, agent: str) -> bool:
    _build(home, folder, agent)
    passed = True
    for case in _cases(folder, agent):
        if problems := await _problems(home, folder, case):
            passed = False
            print(f"failed: {case.name} ({case.file}:{case.line})", indent("\n".join(problems), "  "), sep="\n")
        else:
            print(f"passed: {case.name}")
        sys.stdout.flush()
    return passed


def main(settings: str, data: str, folder: str, agent: str) -> int:
    try:
        with asyncio.Runner(loop_factory=IdleLoop) as runner:
            return int(not runner.run(_check(Home(Path(settings), Path(data)), Path(folder), agent)))
    except Failure as failure:
        print(failure.message)
        return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Telling which secret variables a shell line needs, so that only such a line waits for one that is missing."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from berry_tui.base.kept import kept_text
from berry_tui.base.programs import find_program
from berry_tui.tools.scope import Scope
from berry_tui.tools.shell.programs import ASSIGNMENT, SHELLS, invocations, name_of

_OWNERS = {
    "GH|GITHUB": "gh|hub",
    "GITLAB": "glab",
    "AWS": "aws|cdk|sam|eksctl|terraform|tofu",
    "AZURE|ARM": "az|azd|terraform|tofu",
    "GOOGLE|CLOUDSDK": "gcloud|gsutil|bq|terraform|tofu",
    "TF": "terraform|tofu",
    r"PG[A-Z]*": r"psql|pg_\w+|pgcli|createdb|dropdb",
    "MYSQL": r"mysql\w*|mariadb\S*",
    "REDISCLI": "redis-cli",
    "CLOUDFLARE|CF": "wrangler",
    "DIGITALOCEAN": "doctl",
    "FLY": "fly|flyctl",
    "HF": "hf|huggingface-cli",
    "SENTRY": "sentry-cli",
    "NPM|NODE_AUTH|YARN": "(?:npm|pnpm|yarn|bun) (?:publish|install|i|ci|add|whoami)",
    "CARGO": "cargo (?:publish|owner|yank)",
    "UV|POETRY": "(?:uv|poetry) (?:publish|sync|add|lock|install|pip)",
    "PIP": "pip3? (?:install|download)",
    "DOCKER": "docker (?:login|push|pull)",
    "GIT": "git (?:push|pull|fetch|clone)",
    "(?:HTTPS?|ALL)_PROXY": "curl|wget|git (?:push|pull|fetch|clone)|(?:pip3?|npm) install",
    "NODE|PYTHON|GO|MAKE|TEST": "",
}
"""How variables' names start, and how the commands start that they belong to. Any other `X_TOKEN` belongs to `x`."""

_INTERPRETER = re.compile(r"source|\.|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|Rscript|pwsh|go|pytest")
_PROCESS_ENVIRONMENT = re.compile(r"/proc/[^/\s]+/environ")
_RULE = re.compile(r"^([^\s#:=][^:=\n]*)::?(?![:=])(.*)((?:\n(?:\t.*)?$)*)", re.MULTILINE)


def missing_secrets(scope: Scope) -> frozenset[str]:
    """Those that a command would have got. It never gets a provider's key."""
    return scope.environment.missing - scope.environment.keys


def needed(line: str, commands: list[list[str]], scope: Scope) -> set[str]:
    """The missing secrets that a line needs. `commands` holds the arguments of each of its commands."""
    if not (names := missing_secrets(scope)) or _PROCESS_ENVIRONMENT.search(line):
        return set(names)
    invoked = [invocation for command in commands for invocation in invocations(command)]
    if any(map(_lists_environment, invoked)):
        return set(names)
    wanted = {name for name in names for invocation in invoked if _belongs(name, invocation)}
    return wanted | set(names).intersection(re.findall(r"\w+", "\n".join([line, *scripts_run_by(commands, scope)])))


def scripts_run_by(commands: list[list[str]], scope: Scope) -> Iterator[str]:
    """The text of each script that the commands of one line run."""
    folder = scope.folder
    for invocation in (invocation for command in commands for invocation in invocations(command)):
        if invocation[0] in ("cd", "pushd"):
            folder /= "".join(invocation[1:2])
        for place in dict.fromkeys((folder, scope.folder)):
            yield from _scripts(invocation, place, scope.environment.for_children)


def _lists_environment(invocation: Sequence[str]) -> bool:
    program, arguments = name_of(invocation[0]), invocation[1:]
    pairs = pairwise(invocation)
    operands = [word for before, word in pairs if word[:1] != "-" and before != "-u"]
    if program == "env":
        return "-i" not in arguments and all(map(ASSIGNMENT.match, operands))
    if program in ("printenv", "export", "declare", "typeset", "compgen"):
        return not operands
    return program == "set" and not arguments


def _belongs(name: str, invocation: Sequence[str]) -> bool:
    program = name_of(invocation[0])
    command = " ".join([program, *(word for word in invocation[1:4] if word[:1] != "-")])
    for start, owner in _OWNERS.items():
        if re.match(rf"(?:{start})(?:_|$)", name.upper()):
            return bool(owner and re.match(rf"(?:{owner})(?: |$)", command))
    return name.lower().partition("_")[0] == program


def _scripts(invocation: Sequence[str], folder: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """The text of each script that the program runs itself. Scripts that those run are not followed."""
    program, arguments = name_of(invocation[0]), invocation[1:]
    options = dict(pairwise(arguments))
    operands = [word for word in arguments if word[:1] != "-" and "=" not in word]
    if program in ("make", "gmake"):
        files = [options["-f"]] if "-f" in options else ["GNUmakefile", "makefile", "Makefile"]
        goals = [word for word in operands if word not in (options.get("-C"), options.get("-f")) and not word.isdigit()]
        yield from (_recipes(kept_text(folder / options.get("-C", "") / file), goals) for file in files)
    if program == "just":
        yield from (kept_text(folder / file) for file in ("justfile", "Justfile"))
    if program in ("npm", "pnpm", "yarn", "bun"):
        scripts = _package_scripts(folder / (options.get("--prefix") or options.get("-C") or options.get("--cwd", "")))
        yield from (str(scripts.get(when + name, "")) for name in operands for when in ("pre", "", "post"))
    if program in SHELLS or _INTERPRETER.fullmatch(program):
        yield next(filter(None, (kept_text(folder / operand) for operand in operands[:4])), "")
    if "/" in invocation[0] or "." in program:
        yield kept_text(folder / invocation[0])
    elif "\0" not in program and (found := find_program(program, environment)):
        yield kept_text(Path(found))


def _package_scripts(folder: Path) -> Mapping[str, object]:
    for parent in (folder, *folder.parents):
        with suppress(ValueError, RecursionError):
            match json.loads(kept_text(parent / "package.json")):
                case {"scripts": dict(scripts)}:
                    return scripts
    return {}


def _recipes(makefile: str, goals: list[str]) -> str:
    """The Makefile without the rules that the goals do not lead to."""
    makefile = makefile.replace("\\\n", " ")
    rules = [(found[1].split(), found[2].split(), found[0]) for found in _RULE.finditer(makefile)]
    targets = [target for names, _, _ in rules for target in names if target[0] != "."]
    reached = set(goals or targets[:1])
    if not reached.issubset(targets):
        return makefile
    while more := {one for names, needs, _ in rules if reached.intersection(names) for one in needs} - reached:
        reached |= more
    return "\n".join([_RULE.sub("", makefile), *(text for names, _, text in rules if reached.intersection(names))])

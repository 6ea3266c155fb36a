"""Where the benchmarks keep things, and the environment in which they run what they measure."""

import os
import sys
from pathlib import Path

import platformdirs

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("BERRY_BENCHMARK_CACHE") or platformdirs.user_cache_path("berry-benchmarks"))
PEERS = CACHE / "peers"
RESULTS = CACHE / "results"
ROUTINES = REPOSITORY / "benchmarks" / "routines"
BERRY = str(Path(sys.executable).with_name("berry"))


def environment(home: Path) -> dict[str, str]:
    """Nothing of the caller's but PATH: no key, no proxy, and no setting that stops bytecode from being cached."""
    return {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "SHELL": "/bin/sh",
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "NO_PROXY": "127.0.0.1",
        "PYTHONPATH": str(REPOSITORY),
        "BERRY_HOME": str(home / "berry"),
        "BERRY_LOCAL_SERVERS": "",
        "BERRY_NOTIFY": "",
    }


def configure_berry(home: Path, **providers: str) -> None:
    """Name loopback models by their addresses; `mock` is the default. Of Berry's own settings, only budgets change."""
    lines = ['models.default = "mock/mock"', "limits = { calls = 1e6, steps = 1e8, concurrency = 1e5 }"]
    lines += [
        f'providers.{name} = {{ base_url = "{url}", models.mock.context = 1000000 }}' for name, url in providers.items()
    ]
    (home / "berry").mkdir(parents=True, exist_ok=True)
    (home / "berry" / "config.toml").write_text("\n".join(lines))


def module_command(module: str, *arguments: str, python: str | Path = sys.executable) -> list[str]:
    return [str(python), "-m", f"benchmarks.{module}", *arguments]

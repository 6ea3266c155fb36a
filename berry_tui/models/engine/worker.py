"""What an `EngineProcess` runs: `download` fetches a model, `serve` serves it, and `check` only loads llama.cpp."""

import json
import os
import shutil
import sys
import threading
from pathlib import Path

from berry_tui.base.parent import exit_with_parent
from berry_tui.models.engine.orders import Orders, Report


def _serve(orders: Orders, report: Report) -> None:
    import xllamacpp  # type: ignore[import-untyped]

    parameters = xllamacpp.CommonParams()
    parameters.model.path = orders["path"]
    parameters.hostnames, parameters.port = ["127.0.0.1"], 0
    parameters.api_keys = [orders["key"]]
    parameters.n_ctx, parameters.n_parallel = orders["context"], 1
    parameters.cache_ram_mib = 512
    parameters.ui = parameters.endpoint_slots = False
    parameters.slot_save_path = orders.get("prompts", "")
    if orders["template"]:
        parameters.chat_template = orders["template"]
    try:
        server = xllamacpp.Server(parameters)
    except RuntimeError:
        report({"error": "llama.cpp could not load it. Check that it is a whole GGUF file that fits in memory"})
        return
    report({"url": server.listening_address})
    threading.Event().wait()


def _engine_fault() -> str:
    try:
        import xllamacpp  # noqa: F401
    except ImportError as error:
        if "libgomp" in str(error):
            return (
                "the engine needs the system library libgomp. Install it with `apt install libgomp1`, "
                "`dnf install libgomp` or the like"
            )
        return f"the engine does not load on this computer ({error}). Use a local server such as Ollama instead"
    return ""


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def main() -> None:
    # Whatever libraries print goes to the log, and the real output carries only reports.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(news: Orders) -> None:
        reports.write(json.dumps(news) + "\n")

    orders = json.loads(sys.stdin.buffer.readline())
    leftovers: list[Path] = []
    exit_with_parent(lambda: _remove(leftovers))
    # OpenMP's threads spin far longer by default. On a busy computer they then take the cores from each other.
    os.environ["GOMP_SPINCOUNT"] = "1000"
    # Before a download too: gigabytes are of no use without the engine.
    if fault := _engine_fault():
        report({"error": fault, "engine": True})
    elif sys.argv[1] == "check":
        report({})
    elif sys.argv[1] == "serve":
        _serve(orders, report)
    else:
        from berry_tui.models.engine.download import download

        download(orders, report, leftovers)


if __name__ == "__main__":
    main()

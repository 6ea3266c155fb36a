"""Fetches a model, in a child process. The file appears whole or not at all, and only one process makes it."""

import fcntl
import os
import shutil
import time
import traceback
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from berry_tui.base.text import one_line
from berry_tui.models.engine.orders import Orders, Report
from berry_tui.models.engine.weights import KNOWN, Weights

_REPORT_SECONDS = 0.1


def download(orders: Orders, report: Report, leftovers: list[Path]) -> None:
    """`leftovers` lists what must be removed if the process is told to end."""
    weights, target = KNOWN[orders["name"]], Path(orders["path"])
    scratch = target.with_suffix(".download")
    try:
        with target.with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                report({"label": f"Waiting for another download of {weights.name}", "done": 0})
                fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(scratch, ignore_errors=True)
            leftovers.append(scratch)
            try:
                if not target.is_file():
                    scratch.mkdir()
                    _make(weights, scratch, report).replace(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                leftovers.clear()
    except Exception as error:  # noqa: BLE001 - The hub raises its HTTP library's errors as well as its own.
        traceback.print_exc()
        report({"error": _reason(error)})


def _make(weights: Weights, scratch: Path, report: Report) -> Path:
    progress = _Progress(weights, report)
    sources = {}
    for name in weights.sources:
        found = try_to_load_from_cache(weights.repository, name)
        if not isinstance(found, str):
            found = hf_hub_download(weights.repository, name, local_dir=scratch, tqdm_class=progress.bar())
        sources[name] = Path(found)
        progress.finished += sources[name].stat().st_size
    made = scratch / "made"
    if source := sources.get(weights.file):
        if not source.is_relative_to(scratch):
            made.symlink_to(source.resolve())
            return made
        made = source
    else:
        from berry_tui.models.engine.convert import convert

        report({"label": f"Preparing {weights.name}", "done": weights.download_bytes})
        convert(sources, made)
    with made.open("rb") as file:
        os.fsync(file)
    return made


class _Progress:
    def __init__(self, weights: Weights, report: Report) -> None:
        self.finished = 0
        """The bytes of the files before this one."""
        self._label = f"Downloading {weights.name}"
        self._report = report
        self._done = 0
        self._reported_at = 0.0

    def bar(self) -> type[tqdm]:
        progress = self

        class Bar(tqdm):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]
                self._bytes = options.get("initial", 0)

            def update(self, n: float | None = 1) -> None:
                self._bytes += int(n or 0)
                progress.reach(self._bytes)

        return Bar

    def reach(self, file_bytes: int) -> None:
        # The hub may keep two bars for a file, one for the network and one for the disk.
        self._done = max(self._done, self.finished + file_bytes)
        if time.monotonic() - self._reported_at >= _REPORT_SECONDS:
            self._reported_at = time.monotonic()
            self._report({"label": self._label, "done": self._done})


def _reason(error: BaseException) -> str:
    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    for cause in causes:
        if isinstance(cause, HfHubHTTPError):
            return f"the model hub answered {cause.response.status_code} {cause.response.reason_phrase}"
    root = causes[-1]
    return one_line(getattr(root, "strerror", None) or str(root) or type(root).__name__).rstrip(".")

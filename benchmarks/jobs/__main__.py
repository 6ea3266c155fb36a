"""Give small coding jobs to a real model at temperature 0, and count those that get done.

    python -m benchmarks.jobs MODEL.gguf [-k NAME ...] [--threads N] [--keep FOLDER]

`tests/live/smollm3.py` makes a model for it. In place of the file, the base URL of a running server will do.
"""

import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import xllamacpp  # type: ignore[import-untyped]

from benchmarks.isolation import isolate
from benchmarks.jobs.job import JOBS, Job, load_jobs
from benchmarks.places import BERRY, environment


def serve(model: str, threads: int) -> xllamacpp.Server:
    settings = xllamacpp.CommonParams()
    settings.model.path, settings.hostnames, settings.port = model, ["127.0.0.1"], 0
    settings.n_ctx, settings.n_parallel, settings.n_predict, settings.verbosity = 16384, 1, 600, 1
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads
    settings.sampling.temp = 0.0
    return xllamacpp.Server(settings)


def attempt(job: Job, home: Path, url: str, options: argparse.Namespace) -> bool:
    job.lay_out(home / "project")
    (home / "berry").mkdir()
    (home / "berry/config.toml").write_text(f'models.default = "server/model"\nproviders.server.base_url = "{url}"\n')
    command = [
        "timeout",
        "-k",
        "5",
        str(options.seconds),
        BERRY,
        "run",
        "assistant",
        job.prompt,
        *options.words.split(),
    ]
    with (home / "progress.txt").open("w") as progress:
        answer = subprocess.run(
            command,
            cwd=home / "project",
            env=environment(home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=progress,
            text=True,
        ).stdout
    (home / "answer.txt").write_text(answer)
    return job.is_done(home / "project", answer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("-k", nargs="+", dest="names", metavar="NAME", help="only these jobs")
    parser.add_argument("--jobs", type=Path, default=JOBS, help="another file of jobs")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=int, default=240, help="the time that one job may take")
    parser.add_argument("--words", default="--mode auto", help="added to berry run")
    parser.add_argument("--keep", type=Path, help="a folder to keep each job's project, answer and session in")
    options = parser.parse_args()
    jobs = load_jobs(options.jobs)
    if unknown := set(options.names or ()) - jobs.keys():
        parser.error(f"there is no job {', '.join(sorted(unknown))}; there are: {', '.join(jobs)}")
    url = options.model
    if not url.startswith("http"):
        isolate(required=False)
        server = serve(options.model, options.threads)
        url = f"{server.listening_address}/v1"
    outcomes = []
    for name in options.names or jobs:
        with TemporaryDirectory(dir=Path.home()) as home:
            began = time.monotonic()
            outcomes.append(attempt(jobs[name], Path(home), url, options))
            print(f"{name}: {'done' if outcomes[-1] else 'failed'} in {time.monotonic() - began:.0f} s", flush=True)
            if options.keep:
                shutil.copytree(home, options.keep / name, dirs_exist_ok=True)
    print(f"{sum(outcomes)} of {len(outcomes)}")


if __name__ == "__main__":
    main()

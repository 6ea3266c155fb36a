"""The workers of one language. One serves all scripts, until a script keeps it busy and the others move on."""

import asyncio
from collections.abc import Sequence

from berry_tui.base.failure import Failure
from berry_tui.scripts.worker import Worker

MOST_WORKERS = 16
_KEPT_WORKERS = 2


class Pool:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._workers: list[Worker] = []
        self._closed = False

    @property
    def has_room(self) -> bool:
        """Whether a script could run somewhere without waiting behind a slow one."""
        return sum(worker.stuck for worker in self._workers) < MOST_WORKERS

    def worker(self) -> Worker:
        if self._closed:
            raise Failure("closed", "The script was stopped because Berry is closing.")
        for worker in self._workers:
            if worker.alive and not worker.stuck:
                return worker
        if not self.has_room:
            return min((worker for worker in self._workers if worker.alive), key=lambda worker: worker.load)
        try:
            worker = Worker(self._command, self._balance)
        except OSError as error:
            raise Failure("script_error", f"Cannot start a process for scripts: {error.strerror}.") from error
        self._workers.append(worker)
        worker.ended.add_done_callback(lambda _: self._workers.remove(worker))
        return worker

    def retire_idle(self) -> None:
        if len(self._workers) > _KEPT_WORKERS:
            free = [worker for worker in self._workers if worker.alive and not worker.stuck]
            for worker in free[_KEPT_WORKERS:]:
                if not worker.keys:
                    worker.kill()

    async def close(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.kill()
        if self._workers:
            await asyncio.wait([worker.ended for worker in self._workers])

    def _balance(self) -> None:
        if self.has_room:
            for worker in self._workers:
                if worker.stuck:
                    worker.turn_away_waiting()
        self.retire_idle()

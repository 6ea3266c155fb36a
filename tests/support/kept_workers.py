"""Hands an idle script worker from one test's host to the next, since starting one is much of what a test costs.

A worker keeps nothing of a script that has ended: in Berry, too, one serves every session.
"""

import asyncio
import atexit

from berry_tui.scripts.interpreters import Interpreters

KEPT = {}
"""For each language, a worker that no host has."""


class KeepingInterpreters(Interpreters):
    def _pool(self, language):
        pool = super()._pool(language)
        if not (pool._workers or pool._closed) and (worker := KEPT.pop(language, None)):
            worker._loop, worker._changed = asyncio.get_running_loop(), pool._balance
            worker._loop.add_reader(worker._channel, worker._read)
            worker.ended = worker._loop.create_future()
            worker.ended.add_done_callback(lambda _: pool._workers.remove(worker))
            pool._workers.append(worker)
        return pool

    async def close(self):
        for language, pool in self._pools.items():
            if language not in KEPT and (worker := next(filter(_is_idle, pool._workers), None)):
                worker._loop.remove_reader(worker._channel)
                if worker._watch:
                    worker._watch.cancel()
                worker._watch = None
                pool._workers.remove(worker)
                KEPT[language] = worker
        await super().close()


def _is_idle(worker):
    return worker.alive and worker._process.poll() is None and not (worker.keys or worker.load or worker._outgoing)


@atexit.register
def _end_all():
    for worker in KEPT.values():
        with worker._process, worker._channel:
            worker._process.kill()

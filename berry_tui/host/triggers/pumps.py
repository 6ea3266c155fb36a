"""Working off the queues of deliveries. A queue has a task only while something in it waits or runs."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from berry_tui.base.failure import Failure
from berry_tui.host.ownership import Owned, OwnedElsewhere
from berry_tui.host.scheduler import FAULT_SECONDS, RETRY_SECONDS, report
from berry_tui.runtime.session import Session
from berry_tui.store.database import Database
from berry_tui.store.deliveries import Queue
from berry_tui.store.listing import StandingTrigger


class Pumps:
    def __init__(
        self, database: Database, owned: Owned, triggers: Mapping[str, StandingTrigger], is_paused: Callable[[], bool]
    ) -> None:
        self.on_idle: Callable[[str], None] = lambda queue: None
        self._database = database
        self._owned = owned
        self._triggers = triggers
        self._is_paused = is_paused
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stirred: set[str] = set()
        self._hurried = asyncio.Event()

    def is_busy(self, queue: str) -> bool:
        return queue in self._tasks

    def stir(self, queue: str) -> None:
        """Look at a queue, whose changes must have been committed."""
        if (standing := self._triggers.get(queue)) and standing.schedule.status == "active":
            self._stirred.add(queue)
            if queue not in self._tasks:
                self._tasks[queue] = asyncio.create_task(self._pump(queue, standing))

    def hurry(self) -> None:
        """Have those that could not go on try again now."""
        self._hurried.set()
        self._hurried.clear()

    def stop(self, queue: str) -> None:
        """A run that has been started goes on."""
        self._stirred.discard(queue)
        if task := self._tasks.pop(queue, None):
            task.cancel()

    def close(self) -> list[asyncio.Task[None]]:
        tasks = list(self._tasks.values())
        for queue in list(self._tasks):
            self.stop(queue)
        return tasks

    async def _pump(self, queue: str, standing: StandingTrigger) -> None:
        while queue in self._stirred:
            while self._is_paused():
                await self._hurried.wait()
            self._stirred.discard(queue)
            try:
                await self._work_off(standing)
            except Exception as error:  # noqa: BLE001 - The deliveries stay, and are tried again.
                passing = isinstance(error, Failure) and error.code in ("owned", "port_limit", "paused")
                if not passing:
                    report(f"The deliveries of trigger {standing.schedule.id} wait", error)
                self._stirred.add(queue)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurried.wait(), RETRY_SECONDS if passing else FAULT_SECONDS)
        del self._tasks[queue]
        self.on_idle(queue)

    async def _work_off(self, standing: StandingTrigger) -> None:
        schedule, queue = standing.schedule, Queue(self._database, standing.trigger.queue, standing.session)
        async with self._owned.holding(standing.session) as home:
            if not schedule.session:
                return await home.deliveries.run_all(schedule, queue, self._is_paused)
            try:
                target = await self._owned.hold(schedule.session)
            except Failure as failure:
                if isinstance(failure, OwnedElsewhere) or failure.code != "no_session":
                    raise
                return home.deliveries.stop(schedule, failure.message)
            try:
                await home.deliveries.send_all(schedule, queue, target.agent.post, partial(_read, target, schedule.id))
            finally:
                self._owned.let_go(target)


async def _read(target: Session, trigger: str) -> None:
    """Wait until the agent has read what a trigger has sent it."""

    def is_read() -> bool:
        unread = (mail.allowance for mail in target.state.mail.values() if mail.source == "outside")
        return not any(allowance and allowance.schedule == trigger for allowance in unread)

    target.agent.attend_to_mail()
    await target.activity.until(is_read)

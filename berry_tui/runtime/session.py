"""A session that this process owns. This file puts its parts together, and hands each the others that it needs."""

import asyncio
from functools import partial
from typing import Any

from berry_tui.base.values import Json
from berry_tui.language.instructions import render
from berry_tui.protocol.events import Ended, Purpose
from berry_tui.protocol.state import SessionState
from berry_tui.runtime.access.grants import Grants
from berry_tui.runtime.activity import Activity
from berry_tui.runtime.agent import Agent
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.builtin.messages import Post
from berry_tui.runtime.changes import Changes
from berry_tui.runtime.hooks.choosing import tool_step
from berry_tui.runtime.hooks.turns import Beginning
from berry_tui.runtime.kinds.classifier import classify
from berry_tui.runtime.kinds.code import run_code
from berry_tui.runtime.kinds.generator import generate
from berry_tui.runtime.kinds.git_state import GitStates
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.limits.delays import Delays
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.services import Services
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.side.compaction import Compaction
from berry_tui.runtime.side.copies import Copies
from berry_tui.runtime.side.processes import Processes
from berry_tui.runtime.side.schedules import Schedules
from berry_tui.runtime.side.shell import ShellLines
from berry_tui.runtime.side.triggers import Deliveries, Webhooks
from berry_tui.runtime.steps.call import Call, Performers
from berry_tui.runtime.steps.run import Audience, Run, Stage
from berry_tui.runtime.steps.tool_step import Workbench
from berry_tui.runtime.talking.residents import Conversations
from berry_tui.runtime.workers import FoundWorkers
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.store.environments import StoredEnvironment


async def _content(call: Call) -> Json:
    return render(call.routine, {})


async def _prompt(interpreters: Interpreters, call: Call) -> Json:
    from berry_tui.runtime.kinds.promptforge.runner import run_prompt

    return await run_prompt(interpreters, call)


async def _other_agent(workbench: Workbench, call: Call) -> Json:
    from berry_tui.runtime.other_agents.engagement import engage

    return await engage(workbench, call)


class Session:
    def __init__(self, services: Services, state: SessionState, environment: StoredEnvironment | None) -> None:
        hosted = services.hosted
        self.id, self.state = state.id, state
        journal = self.journal = Ledger(services.database, state, services.clock.now, hosted=hosted)
        activity = self.activity = Activity(journal, services.clock)
        setup = self.setup = Setup(
            services.home, journal, services.models, services.vault, services.sandboxes, environment
        )
        self.delays = Delays(journal, activity, setup.forget_models)
        self.audience = Audience()
        self.grants = Grants(journal)
        builds = self.builds = Builds(journal, services.sources, services.tools, FoundWorkers(setup, journal.notice))
        mcp = self.mcp = McpServers(services.mcp, setup, journal.notice)

        self.changes = Changes(journal, lambda: services.tracking)
        stage = Stage(journal, activity, setup, self.delays, self.audience, services.spending, self.changes, builds)
        self.stage = stage
        conversations, workbench = Conversations(journal), Workbench(services.tools, self.grants, services.effects)
        beginning = Beginning(resumed=bool(state.agent) and not state.runs)
        performers = Performers(
            {
                "generator": partial(generate, conversations, GitStates(activity), mcp, beginning),
                "classifier": classify,
                "code": partial(run_code, services.interpreters),
                "prompt": partial(_prompt, services.interpreters),
                "content": _content,
                "acp": partial(_other_agent, workbench),
            },
            partial(tool_step, workbench),
            lambda copy: copies.leave(copy),
        )
        runs = self.runs = Runs(stage, builds, performers, hosted=hosted)
        agent = self.agent = Agent(stage, runs, builds, mcp, conversations, hosted=hosted)
        self.schedules = Schedules(
            journal, runs, builds, services.clock.now, services.reach_scheduler, services.first_schedule_notice
        )
        self.deliveries = Deliveries(journal, activity, builds, self.schedules)
        self.shell = ShellLines(journal, runs, builds, agent, workbench.typed_lines)
        self.compaction = Compaction(journal, runs, builds)
        processes = self.processes = Processes(journal, runs, agent.post, hosted=hosted)
        copies = Copies(activity, processes, services.sandboxes)
        workbench.parts = {type(part): part for part in (agent, builds, mcp, processes, copies, self.schedules)}
        workbench.parts[Webhooks] = Webhooks(services.serve_webhooks)
        workbench.parts[Post] = Post(services.deliver)

        def single_run_ended(run: Run, ended: Ended) -> None:
            processes.stop_with_command()
            agent.run_ended(run, ended)

        runs.endings = {
            Purpose.CHAT: agent.run_ended,
            Purpose.SINGLE_RUN: single_run_ended,
            Purpose.BUTTON: lambda run, ended: None,
            Purpose.OCCURRENCE: self.schedules.occurrence_ended,
            Purpose.SHELL_LINE: self.shell.share_output,
            Purpose.PROCESS: processes.process_ended,
            Purpose.COMPACTION: self.compaction.wake_agent,
        }

    def close(self) -> list[asyncio.Task[Any]]:
        """Stop everything and record no more, as a crash would. The tasks returned have yet to unwind."""
        self.journal.close()
        self.mcp.let_go()
        return self.activity.cancel()

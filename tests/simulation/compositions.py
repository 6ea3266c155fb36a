"""Seeded compositions whose results do not depend on timing."""

import json
from random import Random

from berry_tui.protocol.values import ToolCall
from tests.simulation.branches import BRANCHES
from tests.simulation.changes import CHANGES
from tests.simulation.leaves import LEAVES
from tests.simulation.minds import parts_in, results_in, texts_in
from tests.simulation.senders import TRIGGERS
from tests.simulation.turns import TURNS, compacted
from tests.support.harness import PORTS, js

LIMITS = [{}, {}, {"calls": 3}, {"steps": 12}]
"""At a low one, the person is asked whether to go on."""
DEPTHS = [(2, 0), (1, 0, 0), (0, 1, 0)]
"""Of a composition's trees. Each crash lives the rest of them through, so larger ones would make every crash dearer."""


class Composition:
    """`desk` runs generated trees: one for each message of a chat, or all in turn in a run that has to be resumed.

    `kinds` fixes the roots of those trees.
    """

    def __init__(self, seed, kinds=None, limits=None, *, chat=True, hosted=True):
        self.seed = seed
        self.chat = chat
        self.hosted = chat and hosted
        """The background host runs it. Otherwise a command does, in the foreground."""
        self.random = Random(seed)
        self.routines = {}
        self.minds = {}
        self.steps = {}
        """The kind of each step, by its name."""
        self.expected = {}
        """The results that are known without running anything, by step."""
        self.starts = {}
        """How often each scheduled routine must start."""
        self.outages = {}
        """By routine."""
        self.hooks = []
        """As tables of the configuration."""
        self.limits = self.random.choice(LIMITS) if chat and not kinds else limits or {}
        depths = () if kinds else self.random.choice(DEPTHS)
        self.trees = [*(self._step(kind, 1) for kind in kinds or ()), *map(self._any_step, depths)]
        if chat and not kinds:
            for kind in self.random.sample(TURNS, self.random.choice([0, 1, 1, 2])):
                self.trees.insert(-1, self._step(kind, 0))
        self.messages = self.trees if chat else []
        desks = (_code_desk, _model_desk) if chat else (_single_run,)
        (_model_desk if compacted.__name__ in self.steps.values() else desks[seed % len(desks)])(self)

    def generator(self, name, mind, **frontmatter):
        self.routines[name], self.minds[name] = frontmatter, mind

    def _any_step(self, depth):
        return self._step(self.random.choice(BRANCHES if depth else LEAVES + CHANGES + TRIGGERS), depth)

    def _step(self, kind, depth):
        name = f"{kind.__name__}_{len(self.steps) + 1}"
        self.steps[name] = kind.__name__
        if kind in BRANCHES:
            kind(self, name, lambda: self._any_step(self.random.randrange(depth)))
        else:
            kind(self, name)
        return name


def _single_run(plan):
    each = ", ".join(f"await tools.{tree}(input)" for tree in plan.trees)
    plan.routines["desk"] = js(f"await context.emit([{each}].join(' '));", *plan.trees, port={"output": True})


def _model_desk(plan):
    def mind(messages):
        called = [call.name for call in parts_in(messages, ToolCall)]
        waiting = [(text, text) for text in texts_in(messages) if text in plan.messages and text not in called]
        summaries = [text for text in texts_in(messages) if "summarised:" in text]
        return waiting or " ".join(summaries + results_in(messages))

    plan.generator("desk", mind, port=PORTS, tools=plan.messages)


def _code_desk(plan):
    plan.routines["desk"] = js(
        f"""const messages = {json.dumps(plan.messages)}, results = [];
        let content;
        while (messages.includes(input) && content !== messages.at(-1)) {{
          ({{content}} = await context.receive());
          if (!messages.includes(content)) continue;
          results.push(await tools[content](content).catch((e) => {{
            if (e.code !== 'interrupted') throw e;
            return e.code;
          }}));
          await context.emit(results.join(' '));
        }}""",
        *plan.messages,
        port=PORTS,
    )

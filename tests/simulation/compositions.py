"""Seeded compositions whose results do not depend on timing."""

import json
from random import Random

from berry_tui.protocol.values import ToolCall
from tests.simulation.branches import BRANCHES
from tests.simulation.leaves import LEAVES, interrupted
from tests.simulation.minds import parts_in, results_in, texts_in
from tests.support.harness import PORTS, js

LIMITS = [{}, {}, {"calls": 3}, {"steps": 12}]
"""At a low one, the person is asked whether to go on."""


class Composition:
    """`desk` runs generated trees: one for each message of a chat, or all in turn in a run that has to be resumed.

    `kinds` fixes the roots of those trees.
    """

    def __init__(self, seed, kinds=None, limits=None, *, chat=True):
        self.seed = seed
        self.chat = chat
        self.random = Random(seed)
        self.routines = {}
        self.minds = {}
        self.steps = {}
        """The kind of each step, by its name."""
        self.limits = self.random.choice(LIMITS) if chat and not kinds else limits or {}
        self.trees = (
            [self._step(kind, 1) for kind in kinds] if kinds else [self._any_step(depth) for depth in (2, 1, 0)]
        )
        if chat and not kinds and self.random.random() < 0.5:
            self.trees.insert(-1, self._step(interrupted, 0))
        self.messages = self.trees if chat else []
        desks = (_code_desk, _model_desk) if chat else (_single_run,)
        desks[seed % len(desks)](self)

    def generator(self, name, mind, **frontmatter):
        self.routines[name], self.minds[name] = frontmatter, mind

    def _any_step(self, depth):
        return self._step(self.random.choice(BRANCHES if depth else LEAVES), depth)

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
        return waiting or " ".join(results_in(messages))

    plan.generator("desk", mind, port=PORTS, tools=plan.messages)


def _code_desk(plan):
    plan.routines["desk"] = js(
        f"""const messages = {json.dumps(plan.messages)}, results = [];
        while (messages.includes(input) && results.length < messages.length) {{
          const {{content}} = await context.receive();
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

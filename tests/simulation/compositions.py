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
    """A resident, `desk`, that runs one generated tree for each message. `kinds` fixes the roots of those trees."""

    def __init__(self, seed, kinds=None, limits=None):
        self.seed = seed
        self.random = Random(seed)
        self.routines = {}
        self.minds = {}
        self.steps = {}
        """The kind of each step, by its name."""
        if kinds:
            self.messages, self.limits = [self._step(kind, 1) for kind in kinds], limits or {}
        else:
            self.messages, self.limits = [self._any_step(depth) for depth in (2, 1, 0)], self.random.choice(LIMITS)
            if self.random.random() < 0.5:
                self.messages.insert(-1, self._step(interrupted, 0))
        (_model_desk if seed % 2 else _code_desk)(self)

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

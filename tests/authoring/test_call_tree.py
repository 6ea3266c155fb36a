from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from berry_tui.authoring.timeline import draw_run
from berry_tui.protocol import events
from berry_tui.protocol.call_tree import CallTree, walk
from berry_tui.protocol.values import Usage


def recursion(call, widths):
    yield events.Entered(call, "split", "split")
    yield events.Asked(f"{call}.1", "split", "model")
    yield events.Replied(f"{call}.1", "split", "model", usage=Usage(2, 1, cost=0.01))
    for number in range(widths[0] if widths else 0):
        yield events.Started(f"{call}.{number + 2}", "split", "split")
        yield from recursion(f"{call}.{number + 2}", widths[1:])
    yield events.Ended(call, "split")


def tree_of(happened):
    tree = CallTree({"split": "generator"})
    for seq, event in zip(count(1), [events.RunStarted("1", "split", "split", "", "run", {}), *happened]):
        event.seq = event.at = seq
        tree.apply(event)
    [root] = tree.close(seq)
    return root


def drawn(root):
    console = Console(width=80)
    with console.capture() as capture:
        draw_run(console, root)
    return capture.get().splitlines()


@given(st.lists(st.integers(0, 25), max_size=2), st.integers(0, 300))
def test_folding_loses_no_spending_wherever_the_run_stops(widths, length):
    happened = list(recursion("1", widths))[:length]
    requests = sum(isinstance(event, events.Replied) for event in happened)
    root = tree_of(happened)
    assert (root.tokens, root.cost) == (3 * requests, pytest.approx(0.01 * requests))


@given(st.lists(st.integers(0, 3), max_size=3), st.integers(0, 100))
def test_no_request_is_lost_wherever_the_events_start(widths, skipped):
    happened, tree = list(recursion("1", widths))[skipped:], CallTree({"split": "generator"}, fold=False)
    for event in happened:
        tree.apply(event)
    requests = [row for _, _, row in walk(tree.close(0)) if row.kind == "model"]
    assert len(requests) == sum(isinstance(event, events.Asked) for event in happened)


def test_a_bushy_run_is_drawn_in_few_lines_that_fit():
    lines = drawn(tree_of(recursion("1", [2] * 12)))
    assert lines[0].endswith("24,573 tok  $81.9100")
    assert len(lines) < 2000
    assert max(map(len, lines)) <= 80


def test_parallel_steps_do_not_add_up_their_time():
    calls = [f"1.{number}" for number in range(1, 101)]
    root = tree_of([*(events.Started(call, "f") for call in calls), *(events.Ended(call, "f") for call in calls)])
    assert all(row.seconds <= root.seconds for row in root.rows())

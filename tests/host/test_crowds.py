"""What the host does differently when it has very much to do."""

import subprocess
import sys

from tests.support.harness import js, write_routines
from tests.support.model_server import ModelServer

# Each collection takes one second of this clock, and the work between two takes another.
GROWING = """
import gc, itertools, time, weakref
from berry_tui.host.garbage import pace_collections

class Cycle:
    def __init__(self):
        self.itself = self

def note(phase, info):
    if info["generation"] == 2 and phase == "stop":
        next(itertools.islice(clock, 200, None))
        full.append(len(kept))

clock, full, kept, cycle = itertools.count(), [], [], Cycle()
time.monotonic = clock.__next__
gc.callbacks.append(note)
pace_collections()
gc.collect()
watched, cycle = weakref.ref(cycle), None
while watched() and len(kept) < 3_000_000:
    kept.append([])
print(watched() is None, len(full), full[-1])
"""


def test_full_collections_are_put_off_while_objects_pile_up_and_still_come():
    freed, collections, objects = subprocess.check_output([sys.executable, "-c", GROWING], text=True).split()
    assert (freed, collections) == ("True", "2")
    assert int(objects) > 1_000_000 or sys.version_info >= (3, 13)  # Later collectors count in other ways.


def test_requests_beyond_the_first_pool_are_answered(home, workspace):
    everyone = "return (await Promise.all([1, 2, 3, 4, 5, 6, 7].map((n) => tools.ask(`job ${n}`)))).join(' ');"
    write_routines(workspace, {"crowd": js(everyone, "ask"), "ask": {}})
    program = "from berry_tui.models.http import curl; curl.POOL_TRANSFERS = 2; from berry_tui.cli import main; main()"
    with ModelServer(lambda body: body["messages"][-1]["content"][-1]) as server:
        server.configure(home)
        done = subprocess.run([sys.executable, "-c", program, "run", "crowd", "--path", workspace], capture_output=True)
    assert done.stdout.strip() == b"1 2 3 4 5 6 7", done.stderr

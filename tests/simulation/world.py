"""The record of one life of a composition: what Berry wrote, and what happened outside it.

Each write to the database is noted, and each act outside is stamped with how many writes had been committed by then.
A crash is a prefix of those writes, together with all that could have happened outside before the next commit. Where
that includes a lasting act, there is a second crash which comes just before it.
"""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from berry_tui.store import rows

LASTING = ("paid", "notes", "sent", "pressed", "copy", "time", "delivered", "dropped")
"""The acts that change the world: an effect, an edit, word to the person that something is done, or passing time."""


@dataclass
class World:
    writes: list = field(default_factory=list)
    """Each is a statement and its row, or one of the store's removals and None."""
    acts: list = field(default_factory=list)
    """(writes committed, what, which)."""
    boundaries: list = field(default_factory=list)
    """The lengths of `writes` at which a commit can end: the store keeps together only what one callback queues."""
    committed: int = 0

    def crashes_at(self, boundary):
        """The one or two worlds that a crash at this boundary can leave."""
        before, after = ([act for act in self.acts if act[0] < end] for end in (boundary, boundary + 1))
        lasting = any(what in LASTING for _, what, _ in after[len(before) :])
        return [World(self.writes[:boundary], acts, committed=boundary) for acts in [after, before][: 1 + lasting]]

    def note(self, what, which=""):
        self.acts.append((self.committed, what, which))

    def noted(self, what):
        return [which for _, kind, which in self.acts if kind == what]

    def journal(self, session):
        """Every event that was written for a session, whether or not it has been pruned since."""
        values = {row[1]: row[2] for statement, row in self.writes if statement is rows.ADD_BULK}
        stored = (row for statement, row in self.writes if statement is rows.ADD_EVENT and row[0] == session)
        return [rows.decode(*row[1:6], values.get(row[6])) for row in stored]

    def take_over(self, database, look_around):
        """Note all that is written from now on. `look_around` notes what other processes and threads have done."""
        write, remove_later, writer = database.write, database.remove_later, None

        def part():
            nonlocal writer
            writer = None

        def committed(place):
            look_around()
            self.committed = self.boundaries[place]

        def noting(table, statement, row):
            nonlocal writer
            if writer != [asyncio.current_task()]:
                writer = [asyncio.current_task()]
                asyncio.get_running_loop().call_soon(part)
                self.boundaries.append(0)
                database.after_commit(partial(committed, len(self.boundaries) - 1))
            self.writes.append((statement, row))
            self.boundaries[-1] = len(self.writes)
            write(table, statement, row)

        def noting_removal(removal):
            def remove(connection):
                # The store may put a removal off to any later transaction, so it is a boundary of its own.
                changes, more = connection.total_changes, removal(connection)
                if connection.total_changes > changes:
                    self.writes.append((removal, None))
                    self.boundaries.append(len(self.writes))
                    part()
                return more

            remove_later(remove)

        database.write, database.remove_later = noting, noting_removal
        database.before_commit = lambda callback: callback()  # Any boundary may turn out to be a commit.

"""The daily allowance, on which all work draws that no person's message started.

The home has one, and a schedule or a routine may have a lower one of its own. Each is an *account* that counts the last
24 hours. At its limit the work waits and the person is asked; their yes starts the count afresh.
"""

from collections.abc import Iterator
from hashlib import blake2b

from msgspec.structs import replace

from berry_tui.base.limits import COST_PER_DAY, DEFAULT_COST_PER_DAY
from berry_tui.base.problem import Problem
from berry_tui.protocol.values import Account, Allowance
from berry_tui.runtime.activity import Waiter
from berry_tui.runtime.limits.budget import Meter, in_tokens
from berry_tui.runtime.limits.delays import LONGEST_PAUSE_SECONDS
from berry_tui.runtime.limits.pausing import is_unattended
from berry_tui.runtime.steps.requests import whether_to_go_on
from berry_tui.runtime.steps.run import Run

_REQUEST = ".allowance-"


def allowance_requests(run: str) -> str:
    """How the ids of a run's requests about allowances start. The account's key follows."""
    return f"{run}{_REQUEST}"


def account_of(request_id: str) -> str:
    """The key of the account that a request is about, or ""."""
    return request_id.partition(_REQUEST)[2]


def _of_routines(run: Run, meter: Meter) -> tuple[Account, ...]:
    """The lower allowances of a call's own routines, and then those that came with its message."""
    allowance, accounts = run.journal.state.work[meter.call].allowance, []
    for owner, budget, _ in meter.budgets():
        if (limit := budget.limits.get(COST_PER_DAY)) is not None:
            key = blake2b(f"{run.linked.entry.scope} {owner.name}".encode(), digest_size=6).hexdigest()
            accounts.append(Account(f"routine{key}", limit, f"The routine {owner.name}"))
    own = {account.key for account in accounts}
    return *accounts, *(account for account in (allowance.accounts if allowance else ()) if account.key not in own)


def passed_on(run: Run, meter: Meter) -> Allowance:
    """What a message to another resident carries, so that the work which it starts draws on its sender's accounts."""
    return replace(run.journal.state.work[meter.call].allowance or Allowance(), accounts=_of_routines(run, meter))


def accounts_of(run: Run, meter: Meter) -> Iterator[Account]:
    """The accounts that a call draws on, innermost first. Work that the person started draws on none."""
    state = run.journal.state
    if not (allowance := state.work[meter.call].allowance) or not is_unattended(state, meter.call):
        return
    yield from _of_routines(run, meter)
    if allowance.cost_per_day:
        yield Account(f"schedule{allowance.schedule}", allowance.cost_per_day, f"The schedule {allowance.schedule}")
    limit = run.setup.config.limits.get(COST_PER_DAY, DEFAULT_COST_PER_DAY)
    yield Account("home", limit, "Work that you did not start")


async def used_up(run: Run, meter: Meter) -> Account | None:
    """The first of a call's accounts that has reached its limit."""
    for account in list(accounts_of(run, meter)):
        if await run.spending.in_a_day(account.key) >= account.limit:
            return account
        if not meter.requests.is_awaited(request := allowance_requests(run.id) + account.key):
            run.journal.withdraw(request)  # It is from before a restart.
    return None


async def wait_for_room(run: Run, meter: Meter, waiter: Waiter, account: Account) -> None:
    """Return once `account` no longer holds the call back: it is renewed or raised, or old spending has aged."""
    state = run.journal.state
    tokens = in_tokens(account.limit) if state.unpriced else ""
    reason = f"{account.owner} has reached its `{COST_PER_DAY}` limit of {account.limit:g} dollars in 24 hours{tokens}."
    going_on = f"allow another {account.limit:g} dollars"
    stopping = f"end this run of {run.started.name} with its tasks"
    if (allowance := state.work[meter.call].allowance) and allowance.schedule in state.schedules:
        stopping += ", and pause its schedule"
    request = whether_to_go_on(allowance_requests(run.id) + account.key, run.started.name, reason, going_on, stopping)
    run.delays.begin(meter.call, Problem("allowance", reason), quietly=True)
    with meter.requests.asking(waiter, request):
        while True:
            looked = run.delays.hurries
            if await used_up(run, meter) != account or request.call not in state.requests:
                break
            await run.delays.pause(waiter, meter.call, run.activity.now() + LONGEST_PAUSE_SECONDS, looked=looked)
    run.delays.end(meter.call)

import pytest

from berry_tui.base.problem import Problem
from berry_tui.scripts.script import Advance, Want


@pytest.mark.parametrize(
    "value", [None, False, 0, -1.5, 2**53, "Åsa 🍓\0\u2028\\ud800", {"__proto__": [{}]}, "x" * 3_000_000], ids=range(8)
)
async def test_json_passes_through_unchanged(run, value):
    assert await run("export default (input) => input", value) == Advance(done=True, value=value)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("undefined", None),
        ("[undefined, {a: undefined}]", [None, {}]),
        ("'🍓'.slice(1) + '\\\\' + '🍓'[0]", "\ufffd\\\ufffd"),
        ("((shared) => [shared, shared])({a: 1})", [{"a": 1}, {"a": 1}]),
        ("new RangeError('far')", {"name": "RangeError", "message": "far"}),
        ("[Date.now(), new Date(), new Date(0).getHours()]", [1_800_000_000_250, "2027-01-15T08:00:00.250Z", 0]),
        ("[Date() === new Date().toString(), +new (class extends Date {})() === Date.now()]", [True, True]),
        ("[typeof require, typeof fetch, typeof process, typeof std, typeof os, typeof drive]", ["undefined"] * 6),
        (
            "(() => { const a = {m: new Map([[1, [2]]])}; a.a = a; const b = structuredClone(a);"
            " return [b !== a, b.a === b, b.m !== a.m, b.m.get(1)] })()",
            [True, True, True, [2]],
        ),
    ],
)
async def test_results(run, expression, value):
    assert await run(f"export default () => ({expression})") == Advance(done=True, value=value)


@pytest.mark.parametrize("number", [2**53 + 1, 1234567890123456789, -(2**63), 10**40, 0.1234567890123456])
async def test_a_long_number_keeps_every_digit(run, number):
    advance = await run("export default (input) => [input, `${input.id}`, JSON.stringify([input.id])]", {"id": number})
    assert advance.value == [{"id": number}, str(number), f"[{number}]"]


async def test_a_lone_surrogate_can_be_an_input(run):
    assert (await run("export default (text) => text", "a\ud800")).value == "a\ufffd"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("throw new Error('no good')", "job.md:6: no good"),
        ("throw Object.assign(new Error('mine'), {code: 'budget'})", "job.md:6: mine"),
        ("throw {reason: 1}", "job.md: {reason: 1}"),
        ("null.x", "job.md:6: TypeError"),
        ("return 1 +* 2", "job.md:6: SyntaxError"),
        (
            "await tools.other.thing()",
            "job.md:6: TypeError: other.thing is not one of this routine's tools; add it to `tools`",
        ),
        ("await tools.work({n: 1 / 0})", "job.md:6: TypeError: The input of work must be JSON, but $.n is Infinity"),
        ("return 10n ** 5000n", "too large for JSON"),
        ("context.emit(() => 1)", "it is a function"),
        ("context.sleep('1')", "number of seconds"),
        ("const a = {b: []}; a.b.push(a); return a", "$.b.0 is part of a cycle"),
        ("return {n: 0 / 0}", "$.n is NaN"),
        ("return [tools.work()]", "$.0 is a promise; await it"),
        ("return new Set([1])", "Array.from"),
        ("let a = []; for (let i = 0; i < 1e5; i++) a = [a]; return a", "more than 100 levels"),
        ("return 'x'.repeat(17 << 20)", "the limit is 16777216"),
        ("await new Promise(() => {})", "can never settle"),
        ("const f = () => f() + 1; f()", "job.md:6: RangeError: Maximum call stack"),
        ("JSON.parse('['.repeat(1e6))", "job.md:6"),
        ("await import('os')", "cannot import"),
        ("queueMicrotask(() => { throw new Error('late') }); await tools.work()", "job.md:6: Error: late"),
        ("const all = []; for (;;) all.push(new Uint8Array(1 << 24))", "ran out of memory; a call can use 256 MiB"),
        ("await 0; for (;;) globalThis.all = {rest: globalThis.all}", "ran out of memory"),
    ],
)
async def test_errors_say_what_and_where(run, body, words):
    advance = await run(f"export default async (input, tools, context) => {{\n{body}\n}}")
    assert advance.done
    assert advance.error.code == "script_error"
    assert words in advance.error.message


async def test_the_default_export_must_be_a_function(run):
    assert "must be a function" in (await run("export default 3")).error.message


async def test_wants_are_numbered_in_order_and_answered_in_any(begin):
    script, advance = await begin(
        """export default (input, tools, context) => Promise.all([
            tools.a(1), tools.a.call(2), tools['mcp.s.t'](), context.receive(), context.emit('hi'), context.sleep(0.5),
        ]).then((all) => [all, performance.now()])""",
        tools=("a", "a.call", "mcp.s.*"),
        now=100,
    )
    assert advance.wants == (
        Want(0, "call", "a", 1),
        Want(1, "call", "a.call", 2),
        Want(2, "call", "mcp.s.t"),
        Want(3, "receive"),
        Want(4, "emit", input="hi"),
        Want(5, "sleep", input=0.5),
    )
    for want in (5, 3, 0, 1, 2):
        assert await script.resume(want, want, None, now=101) == Advance()
    assert (await script.resume(4, 4, None, now=102)).value == [[0, 1, 2, 3, 4, 5], 2000]


async def test_what_is_asked_just_before_the_end_is_handed_over(run):
    advance = await run("export default (input, tools, context) => { context.emit('bye') }")
    assert advance == Advance(wants=(Want(0, "emit", input="bye"),), done=True)


async def test_a_failed_call_can_be_caught_and_otherwise_keeps_its_code(begin):
    script, _ = await begin(
        """export default async (input, tools) => {
            const seen = await tools.work().catch((error) => [error instanceof Error, error.code, error.message]);
            await tools.work(seen);
        }"""
    )
    advance = await script.resume(0, None, Problem("conflict", "Stale."), now=1)
    assert advance.wants[0].input == [True, "conflict", "Stale."]
    advance = await script.resume(1, None, Problem("denied", "No."), now=1)
    assert advance.error == Problem("denied", "job.md:7: No.")


async def test_an_outcome_that_was_not_asked_for_fails(begin):
    script, _ = await begin("export default (input, tools) => tools.work()")
    assert (await script.resume(7, None, None, now=1)).error.code == "replay_diverged"


async def test_calls_share_nothing(run):
    source = """let n = 0;
        const bump = (holder) => (holder.n = (holder.n ?? 0) + 1);
        export default () => [++n, bump(globalThis), bump(Array.prototype)]"""
    assert [(await run(source)).value for _ in range(2)] == [[1, 1, 1]] * 2


async def test_randomness_follows_the_seed(run):
    source = "export default () => Array.from({length: 2000}, Math.random)"
    first, again, other = [(await run(source, seed=seed)).value for seed in ("run.1", "run.1", "run.2")]
    assert first == again
    assert len({*first, *other}) == 4000
    assert all(150 < sum(int(number * 10) == tenth for number in first) < 250 for tenth in range(10))


async def test_console_is_readable(run):
    advance = await run(
        """export default () => {
            const loop = {name: 'a', 'b c': [1n, undefined, new Set([2])]}; loop.self = loop;
            console.log('see', loop);
            console.error(new TypeError('bad'));
            console.warn('%s of %d', 'one', 2, new Map([['k', () => 1]]));
            throw 1;
        }"""
    )
    assert advance.logs == (
        'see {name: "a", "b c": [1n, undefined, Set [2]], self: [Circular]}',
        "error: TypeError: bad (job.md:8)",
        'warning: one of 2 Map {"k" => [Function (anonymous)]}',
    )


async def test_console_is_bounded(run):
    advance = await run(
        """export default () => {
            console.log('x'.repeat(1e6)); console.log(new Array(1e6).fill(0));
            for (let i = 0; i < 1000; i++) console.log(i);
        }"""
    )
    assert len(advance.logs) == 201
    assert max(map(len, advance.logs)) < 4100
    assert advance.logs[1].endswith("… 999950 more]")
    assert advance.logs[-1] == "… 802 more lines were not kept"

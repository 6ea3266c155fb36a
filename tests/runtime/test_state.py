import pytest

from tests.support.harness import js


def with_state(statements, prefix="runtime.state"):
    names = ("read", "write", "delete", "list")
    bind = "".join(f"const {name}_ = (x) => tools['{prefix}.{name}'](x).catch((e) => e.code);" for name in names)
    return js(bind + statements, *(f"{prefix}.{name}" for name in names))


async def test_records_are_versioned(berry):
    berry.routines(
        top=with_state(
            """const key = 'k';
            return [await read_({key}), await write_({key, value: null}), await write_({key, value: 2}),
              await write_({key, value: 3, version: 1}), await list_({}), await delete_({key, version: 1}),
              await delete_({key, version: 2}), await list_({}), await write_({key, value: 'x'.repeat(1 << 20)})]"""
        )
    )
    assert await berry.run("top") == [
        {"value": None, "version": 0},
        {"version": 1},
        "conflict",
        {"version": 2},
        [{"key": "k", "version": 2}],
        "conflict",
        {"version": 0},
        [],
        "too_large",
    ]


@pytest.mark.parametrize(
    ("prefix", "second"), [("runtime.state", "conflict"), ("runtime.session.state", {"version": 1})]
)
async def test_only_application_state_is_shared_between_sessions(berry, prefix, second):
    berry.routines(top=with_state("return write_({key: 'k', value: 1})", prefix))
    assert [await berry.run("top"), await berry.run("top")] == [{"version": 1}, second]


async def test_calls_on_one_key_keep_their_order_among_other_work(berry):
    berry.routines(
        top=with_state(
            """const chain = (key) => Array.from({length: 15}, (_, version) =>
              [write_({key, value: 0, version}), read_({key})]).flat();
            return (await Promise.all(['a', 'b', 'c'].flatMap(chain))).map((result) => result.version)"""
        )
    )
    assert await berry.run("top") == [version for version in range(1, 16) for _ in "wr"] * 3

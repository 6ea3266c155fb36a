import re

import pytest

from berry_tui.protocol.events import Emitted
from tests.promptforge.writing import FIRST_LINE, failure, lua, main, run, write


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("return", "done"),
        ("return false, {}", "false"),
        ("return 7 // 2 .. ' ' .. 7 / 2", "3 3.5"),
        ("return argv.prose .. sys.id .. sys.section_name .. sys.section_count", "go1Main1"),
        ("return sys.now:match('^%d+%-%d%d%-%d%dT%d%d:%d%d:%d%dZ$') == sys.now and sys.when <= sys.now", "true"),
        ("local s = '' for k in pairs({z = 1, 'x', a = 1, [5] = 1}) do s = s .. k end return s", "15az"),
        (
            "local t = {} for i = 9, 1, -1 do t[{i}] = i end s = '' for k in pairs(t) do s = s .. k[1] end "
            "return s .. next(t)[1]",
            "1234567891",
        ),
        ("local t = {} return ('%s %5s %d'):format(t, nil, 1) .. tostring(t):sub(-2)", "table: 0x00000001   nil 101"),
        ("return (('a b'):gsub('%a', string.upper)) .. select(2, ('aa'):gsub('a', {}))", "A B2"),
        ("var.t = {3, 1} table.insert(var.t, 2) table.sort(var.t) return table.concat(var.t) .. next(var)", "123t"),
        (
            "local t = {'bb', 'a', 'cc', 'd'} table.sort(t, function(x, y) return #x < #y end) return table.concat(t)",
            "adbbcc",
        ),
        ("function string.shout(s) return s:upper() end return args:shout()", "GO"),
        (
            "local _, e = pcall(store.read, 'x') return e.kind .. type(e) .. e:sub(1, 4) .. #('' .. e)",
            "storetablefile30",
        ),
        ("return select(2, xpcall(error, function(e) return e .. '!' end, 'no', 0))", "no!"),
        ("return models.bind == nil and ui == nil and input == nil", "true"),
        ("return 'a\\xffb'", "a\ufffdb"),
        (
            "store.write('a', ('x\\n'):rep(10)) return store.read_numbered('a', 9) .. store.read('a', 11)",
            " 9| x\n10| x",
        ),
        ("store.append('a', 'xy') store.str_replace('a', 'y', '%1') store.delete('b') return store.read('a')", "x%1"),
        (
            "for _, p in ipairs({'b.md', 'a/c.md', 'a/d/e.md', 'a.txt'}) do store.write(p, '') end local all = {} "
            "for i, g in ipairs({'*.md', '**/*.md', 'a/*', 'a/**', 'a/**/c.md'}) do "
            "all[i] = table.concat(store.glob(g), ',') end return table.concat(all, ' ')",
            "b.md a/c.md,a/d/e.md,b.md a/c.md a/c.md,a/d/e.md a/c.md",
        ),
    ],
)
async def test_results(berry, code, result):
    assert await run(berry, code) == result


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("error('boom')", "lua", "': boom"),
        ("error({why = 1})", "lua", '{"why":1}'),
        ("return ('x'):find()", "lua", "': bad argument #2 to 'find'"),
        ("return {}", "lua", "cannot return a table"),
        ("var = {}", "lua", "var cannot be assigned"),
        ("var.t = {} var.t.f = log", "lua", "var.t.f must be JSON data, got function"),
        ("local t = {} t.t = t var.t = t", "lua", "holds itself"),
        ("prose = ''", "lua", "read-only"),
        ("argv.prose = ''", "lua", "read-only"),
        ("sys.id = 1", "lua", "read-only"),
        ("return sys.index", "lua", "unknown sys field 'index'"),
        ("log('a\\nb')", "lua", "newlines"),
        ("log(('é'):rep(257))", "lua", "256"),
        ("for i = 1, 1025 do log('x') end", "quota", "1024"),
        ("models.bind('a', 'b')", "lua", "keywords: [no-thinking]"),
        ("return store.read('none')", "store", "none"),
        ("store.write('a', 'xx') store.str_replace('a', 'x', '')", "store", "more than once"),
        ("store.write('a', 'x') store.read('a', 2, 1)", "store", "range"),
        ("pairs({[{}] = 1, [{}] = 1})", "lua", "look alike"),
        ("for _ in next, {[log] = 1} do end", "lua", "use pairs"),
        ("return ('x'):rep()", "lua", "': bad argument #2 to 'string.rep'"),
        ("jump('Main')", "lua", "no heading"),
        ("call('## Main')", "lua", "reachable: none"),
    ],
)
async def test_errors_name_the_file_the_line_and_the_section(berry, code, kind, words):
    failed = await failure(berry, f"local first\n{code}")
    assert failed.code == kind
    line = FIRST_LINE if code == "return {}" else FIRST_LINE + 1
    assert failed.message.startswith(f"p.md:{line}: in '## Main': ")
    assert words in failed.message


@pytest.mark.parametrize("change", ["e.section, e.line = 'Mine', 'x'", "e.kind = 'cancelled'"])
async def test_an_error_that_the_prompt_has_changed_is_still_reported(berry, change):
    failed = await failure(berry, f"local _, e = pcall(store.read, 'gone') {change} error(e)")
    assert failed.message.endswith("not found in the store: gone")


async def test_store_paths_are_checked(berry):
    paths = r"'', '/a', 'a//b', '../a', 'a/./b', 'a\\b', 'a\n', 'a.', 'a /b', 'nul.txt', 'x/COM1', ('a'):rep(1025)"
    assert (
        await run(berry, f"for _, p in ipairs({{{paths}}}) do if pcall(store.write, p, '') then return p end end")
        == "done"
    )


async def test_only_var_and_the_store_outlive_a_section(berry):
    title = "# T\n```lua shared\nm, count = 'library', 0 return 'dropped'\n```\n" + lua(
        "argv = {n = argv.n + 1} var.id = sys.id"
    )
    first = (
        "## A\n" + lua("count, left, string.left = 5, 1, 1 local own = 1") + lua("var.seen = count .. tostring(own)")
    )
    second = "## B\n" + lua(
        "return table.concat({var.id, argv.n, var.seen, count, m.label, tostring(left or ('').left)}, ' ')"
    )
    write(berry, title + first + second, args={"n": {"type": "integer"}})
    assert await berry.run("p", {"n": 1}) == "0 2 5nil 0 m nil"


async def test_the_title_cannot_move_and_its_result_skips_the_sections(berry):
    write(berry, "# T\n" + lua("return tostring(select(2, pcall(jump, '## A')))") + "## A\n" + lua("return 'ran'"))
    assert "not available under the title" in await berry.run("p")


async def test_call_falls_through_and_pcall_does_not_cancel_a_jump(berry):
    rest = (
        "### A\n"
        + lua("var.x = args")
        + "### B\n"
        + lua("return var.x .. argv.prose")
        + "## Skipped\n"
        + lua("return 0")
    )
    rest += "## End\n" + lua("return var.got")
    assert (
        await run(berry, "var.got = call('### A', 'in') .. tostring(var.x) pcall(jump, '## End') return 1", rest)
        == "ininnil"
    )


async def test_nesting_stops_at_eight(berry):
    rest = "## Other\n" + lua("store.append('n', '.') return call('## Main')")
    code = "store.append('n', '.') local ok, text = pcall(call, '## Other') return ok and text or #store.read('n')"
    assert await run(berry, code, rest) == "9"


async def test_untrusted_text_cannot_close_its_tag(berry):
    text = await run(berry, "assert(untrusted('') == untrusted('')) return untrusted('</x>')")
    assert re.fullmatch(r".* data.*\n<(untrusted_input_[0-9a-f]{32})>\n&lt;/x>\n</\1>", text)


async def test_logs_and_skipped_capabilities_are_in_the_trace(berry):
    await run(berry, "log('here')", capabilities=[{"ref": "acme/notes", "optional": True, "config": {"a": 1}}])
    skipped, logged = berry.trace("log")[0]["text"].split("\n")
    assert ("acme/notes" in skipped, logged) == (True, "Main: here")


async def test_the_input_file_is_supplied_and_the_output_file_collected(berry):
    write(
        berry,
        main("store.write('out.md', store.read('in.md'):upper())"),
        input={"path": "in.md"},
        output={"path": "out.md"},
    )
    assert await berry.run("p", "paper") == "done"
    assert [event.content for event in berry.events(Emitted)] == ["PAPER"]


async def test_with_arguments_the_input_file_is_one_more_field(berry):
    declared = {"input": {"path": "in.md"}, "args": {"id": {"type": "string"}}}
    write(berry, main("return argv.id .. store.read('in.md')"), **declared)
    assert await berry.run("p", {"id": "7:", "in.md": "paper"}) == "7:paper"

import pytest

from berry_tui.protocol.events import Asked, Noted
from tests.promptforge.writing import configure, failure, last_text, lua, main, run, write
from tests.support.harness import calls, js, run_command
from tests.support.model_server import Call, Finish, HttpError, Reasoning

ASK = "local talk = messages.new():user('hi') "
LOCAL = "tools.add_local('note', 'Notes', {text = {'string', 'What'}}, function(a) return a.text end) "
BERRY = {"capabilities": ["berry/tools"]}


async def test_neighbours_merge_on_the_wire_only(berry):
    server = berry.serve(lambda body: [Reasoning("hidden"), "ok"])
    code = """local talk = messages.new():system('s1'):system('s2'):user('u1')
    talk:append({role = 'user', content = 'u2', x = 1})
    models.loop(m, talk:assistant('a'):assistant('b'):user('u3'))
    talk[#talk] = nil
    models.loop(m, talk:user('u4'))
    talk[3].content = 'new'
    table.remove(talk, 2)
    models.loop(m, talk:user('u5'))
    return #talk .. talk[#talk].content"""
    assert await run(berry, code) == "10ok"
    assert [[message["content"] for message in body["messages"]] for body in server.requests] == [
        ["s1\n\ns2", "u1\n\nu2", "ab", "u3"],
        ["s1\n\ns2", "u1\n\nu2", "ab", "u3\n\nu4"],
        ["s1", "new\n\nu2", "ab", "u3\n\nu4", "ok", "u5"],
    ]


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ("", "non-empty"),
        ("U, {role = 'robot', content = ''}", "messages[2] has the role 'robot'"),
        ("U, {role = 'user'}", "messages[2] content"),
        ("{role = 'user', content = {{type = 'video'}}}", "messages[1] content part 1"),
        ("{role = 'user', content = '', extra = log}", "messages[1].extra must be JSON"),
        ("U, {role = 'system', content = ''}", "messages[2] is a system record"),
        ("{role = 'user', content = '', tool_calls = {}}", "only an assistant"),
        ("U, A, U", "messages[2] has a tool call that no tool record answers"),
        ("U, A, T, T", "messages[4] answers 'c'"),
        ("U, A, T, A, T", "messages[4] repeats"),
    ],
)
async def test_a_list_is_checked_before_it_is_sent(berry, records, words):
    berry.replies(p=[])
    known = """U, T = {role = 'user', content = 'u'}, {role = 'tool', content = '', tool_call_id = 'c'}
    A = {role = 'assistant', content = '', tool_calls = {{id = 'c', name = 'n', arguments = {}}}}"""
    assert words in (await failure(berry, f"{known} models.loop(m, {{{records}}})")).message
    assert not berry.events(Asked)


async def test_options_and_images_reach_the_model(berry):
    server = berry.serve()
    code = """local h = models.use('m', {temperature = 0.5, max_tokens = 30})
    assert(h.temperature == 0.5 and m.temperature == nil and not pcall(models.use, 'm', {temperature = 3}))
    assert(not pcall(models.infer, 'a', 'b') and not pcall(models.infer, 1) and not pcall(function() h.name = 1 end))
    local image = {type = 'image_url', image_url = {url = 'data:image/png;base64,iVBORw0KGgoA'}}
    models.loop({{role = 'user', content = {image}}})
    models.use('m')
    return models.infer('plain')"""
    await run(berry, code)
    first, second = server.requests
    assert (first["temperature"], first.get("max_tokens") or first["max_completion_tokens"]) == (0.5, 30)
    assert last_text(first)[0]["image_url"]["url"].endswith("iVBORw0KGgoA")
    assert "temperature" not in second


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [
        ([" "], "empty_model_reply 1"),
        ([calls(note={"text": "x"}), ""], "nil 4"),
        ([calls(note={"text": "x"}), {"text": "", "truncated": True}], "empty_model_reply 3"),
        ([calls(note={"text": "x"}, other={})], "out_of_scope_tool 1"),
        ([calls(note={"text": "x"})] * 2, "tool_loop_exhausted 5"),
        ([{"error": "down"}], "completion 1"),
        ([{"text": "cut", "truncated": True}], "nil 2"),
    ],
)
async def test_how_a_loop_ends_and_what_it_leaves(berry, replies, outcome):
    berry.replies(p=replies)
    code = f"{ASK}{LOCAL} local _, e = pcall(models.loop, m, talk) return tostring(e and e.kind) .. ' ' .. #talk"
    assert await run(berry, code, max_tool_iterations=2) == outcome


async def test_a_providers_refusal_goes_to_the_compactor(berry):
    berry.serve(lambda body: HttpError(400, "This model's maximum context length is 10 tokens"))
    code = f"""{ASK} local seen
    assert(not pcall(models.loop, m, talk, function(reason) seen = reason end))
    local _, e = pcall(models.loop, m, talk)
    return seen .. e.kind .. e.reason"""
    assert await run(berry, code) == "providercontext_exhaustedprovider"


async def test_a_round_is_retried_and_counts_against_the_budget(berry):
    answers = iter([HttpError(503, headers={"Retry-After": "0"}), "second"])
    berry.serve(lambda body: next(answers, "more"))
    assert await run(berry, "return models.infer(m, 'x')") == "second"
    assert berry.told("p")[0] == berry.told("p")[1]
    write(berry, main("while true do pcall(models.infer, m, 'x') end"))
    assert (await berry.failure("p", limits={"calls": 3})).code == "limit"


async def test_configuration_binds_a_role_to_its_own_model(berry):
    rest = (
        '[providers.test.models.large]\ncontext = 9000\n[promptforge.roles]\nbig = "test/none"\n"p.big" = "test/large"'
    )
    server = berry.serve(lambda body: body["model"], model="context = 1000", rest=rest)
    server.pages["/v1/models"]["data"].append({"id": "large"})
    code = "return table.concat({models.infer(big, 'x'), big.context, models.infer(m, 'x')}, ' ')"
    assert await run(berry, code, models={"m": {}, "big": {"min_context": 5000}}) == "large 9000 mock"


async def test_prepare_reports_every_shortfall_at_once(berry):
    berry.replies({"context": 10}, p=[])
    needs = {
        "capabilities": ["acme/notes"],
        "tools": {"get": "promptforge/web/fetch"},
        "models": {"m": {"min_context": 11}},
    }
    failed = await failure(berry, "return 1", **needs)
    assert failed.code == "prepare"
    assert all(words in failed.message for words in ("acme/notes", "'get'", "min_context 11", "context of 10"))


async def test_without_a_model_only_selecting_a_role_fails(berry):
    assert await run(berry, "return 'no model needed'") == "no model needed"
    assert (await failure(berry, "models.use('m')")).code == "binding"


async def test_an_unset_variable_and_one_that_is_not_unicode_fail_differently(berry, monkeypatch):
    berry.serve(provider='api_key_env = "OFFICE_KEY"')
    monkeypatch.delenv("OFFICE_KEY", raising=False)
    unset = await failure(berry, "return models.infer(m, 'x')")
    monkeypatch.setenv("OFFICE_KEY", "k\udcff")
    garbled = await failure(berry, "return models.infer(m, 'x')")
    assert "OFFICE_KEY is not set" in unset.message
    assert "OFFICE_KEY" in garbled.message
    assert "not set" not in garbled.message


async def test_a_prompt_and_routines_call_each_other(berry):
    berry.routines(double=js("return {twice: input.n * 2}"), lead=js("return tools.p('3')", "p", next="last"))
    code = "local got = tools.call(twice, {n = tonumber(args)}) return got.twice .. tools.calls.twice"
    write(berry, main(code), tools={"twice": "berry/tools/double"}, **BERRY)
    write(berry, main("return args .. '!'"), "last")
    assert await berry.run("lead") == "61!"


async def test_the_model_sees_aliases_in_scope_and_a_tools_failure_as_its_result(berry):
    berry.routines(echo=js("if (input === 'bad') throw new Error('no good'); return input"))
    answers = iter(
        [Call("say", {"input": "a"}, "same"), Call("say", {"input": "b"}, "same"), Call("say", {"input": "bad"}), "Ok"]
    )
    server = berry.serve(lambda body: next(answers))
    code = f"{ASK}{LOCAL} tools.always('say', 'Always') tools.add(say, 'Here') models.loop(m, talk)"
    code += " return talk[#talk].content .. tostring(select(2, pcall(tools.call, say, 'bad')).kind)"
    assert await run(berry, code, tools={"say": "berry/tools/echo", "hidden": "berry/tools/echo"}, **BERRY) == "Oktool"
    assert "no good" in server.requests[3]["messages"][-1]["content"]
    say, note = (tool["function"] for tool in server.requests[0]["tools"])
    assert (say["name"], say["description"]) == ("say", "Here")
    assert note["parameters"]["properties"] == {"text": {"type": "string", "description": "What"}}
    assert [message["content"] for message in server.requests[2]["messages"] if message["role"] == "tool"] == ["a", "b"]


async def test_nulls_pass_through_lua(berry):
    value = {"row": [1, None, 3, None], "value": None}
    berry.routines(echo=js("return input"))
    answers = iter([Call("echo", value), "ok"])
    server = berry.serve(lambda body: next(answers))
    code = f"{ASK} tools.add(echo) models.loop(m, talk) var.v = argv assert(var.v.value == nil) return call('## Show')"
    rest = "## Show\n{{ var.v }}\n" + lua("return prose")
    shown = await run(berry, code, rest, value, args={}, tools={"echo": "berry/tools/echo"}, **BERRY)
    assert shown == last_text(server.requests[1]) == '{"row":[1,null,3,null],"value":null}'


async def test_a_host_tool_needs_its_grant(berry):
    code = "tools.call('save', {path = 'a.txt', content = 'x'})"
    write(berry, main(code), tools={"save": "berry/tools/files.write"}, **BERRY)
    assert "--grant" in (await berry.failure("p", attended=False)).message
    await berry.run("p", attended=False, grants=("files.write",))
    assert (berry.workspace / "a.txt").read_text() == "x"


async def test_a_model_reads_a_file_as_text_and_the_script_gets_the_value(berry):
    (berry.workspace / "a").write_text("tea\n")
    replies = iter([Call("look", {"path": "a"}), "Done."])
    server = berry.serve(lambda body: next(replies))
    code = f"{ASK} tools.add(look) models.loop(m, talk) return tools.call('look', {{path = 'a'}}).content"
    assert await run(berry, code, tools={"look": "berry/tools/files.read"}, **BERRY) == "tea\n"
    assert server.requests[1]["messages"][-1]["content"] == "1\ttea"


async def test_a_fetched_page_is_untrusted(berry):
    server = berry.serve()
    server.pages["/v1/page"] = {"tag": "<b>"}
    code = f"return tools.call('get', {{url = '{server.url}/page', max_chars = 50}})"
    write(berry, main(code), capabilities=["promptforge/web"], tools={"get": "promptforge/web/fetch"})
    running = await berry.start("p")
    await berry.answer("once")
    text = await berry.result(running)
    assert ("<untrusted_input_" in text, "&lt;b>" in text) == (True, True)


async def test_an_option_that_would_change_the_result_is_refused_and_not_dropped(berry):
    berry.serve()
    code = "return tostring(select(2, pcall(tools.call, 'get', {url = 'http://127.0.0.1:1', raw = true})))"
    write(berry, main(code), capabilities=["promptforge/web"], tools={"get": "promptforge/web/fetch"})
    assert "raw" in await berry.run("p", attended=False)


async def test_configuration_maps_a_tool_path(berry):
    configure(berry, '[promptforge.tools]\n"acme/notes/find" = "finder"')
    berry.routines(finder=js("return 'found ' + input.what"))
    slots = {"capabilities": ["acme/notes"], "tools": {"find": "acme/notes/find"}}
    assert await run(berry, "return tools.call('find', {what = 'it'})", **slots) == "found it"


async def test_a_local_handler_may_wait_but_not_jump(berry):
    berry.replies(p=["inner"])
    code = """tools.add_local('ask', 'Asks', {}, function() return models.infer(m, 'x') end)
    tools.add_local('leave', 'Leaves', {}, function() jump('## Next') end)
    assert(not pcall(tools.call, 'leave') and not pcall(tools.add, 'stranger') and tools.calls.leave == 1)
    assert(not pcall(tools.add_local, 'ask', '', {}, log))
    return tools.call('ask')"""
    assert await run(berry, code, "## Next\n") == "inner"


async def test_a_handlers_change_to_the_list_is_sent(berry):
    answers = iter([Call("edit"), "ok"])
    server = berry.serve(lambda body: next(answers))
    await run(
        berry, f"{ASK} tools.add_local('edit', '', {{}}, function() talk[1].content = 'new' end) models.loop(m, talk)"
    )
    assert [body["messages"][0]["content"] for body in server.requests] == ["hi", "new"]


async def test_a_model_of_unknown_size_meets_no_min_context(berry):
    server = berry.serve()
    failed = await failure(berry, "return models.infer(m, 'x')", models={"m": {"min_context": 1000}})
    assert "is unknown" in failed.message and not server.requests


async def test_an_infer_that_is_cut_off_is_told_of(berry):
    berry.serve(lambda body: ["Half", Finish("length")])
    assert await run(berry, "return models.infer(m, 'x')") == "Half"
    assert "cut off" in berry.events(Noted, shown=True)[0].text
    assert "cut off" in run_command("trace", berry.session).stdout

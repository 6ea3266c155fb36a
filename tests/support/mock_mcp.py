"""A small MCP server on stdio, with faults to order. Run it with a file for its process ids, then any of:

crash      ends at once               mute     never answers
stubborn   starts a child, and ignores the end of its input and SIGTERM
scattered  starts children that leave its group, its session, its environment and its family
noisy      prints a line that is not JSON
absorbed   has a prompt that it never gives, and lists its tools only until they have changed

A script beside the file of process ids, with the suffix .script, replaces answers. See `scripted`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

TOOLS = ["echo", "die", "env", "hang", "grow", "fail", "odd*name:x"]
ASKING = []
"""The calls that wait for the answer to a question."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def scripted(request, script):
    """The script's answer to a request, as a line, or None if it has none.

    A key is a method, followed by any name, uri or cursor. A value is a result, or a whole line in which ID stands for
    the request's id. An empty line is no answer at all.
    """
    given = request.get("params") or {}
    key = f"{request.get('method')} {given.get('name') or given.get('uri') or given.get('cursor') or ''}".strip()
    if key == "initialize" and key not in script:
        offers = {key.partition("/")[0]: {} for key in script if key.endswith("/list")}
        script = {key: {"protocolVersion": "2025-11-25", "serverInfo": {"name": "mock"}, "capabilities": offers}}
    if isinstance(answer := script.get(key), str):
        return answer.replace("ID", json.dumps(request["id"]))
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer}) if key in script else None


def call(request, record):
    name, arguments = request["params"]["name"], request["params"].get("arguments")
    text = json.dumps(arguments)
    if name == "die":
        sys.exit("out of cheese")
    if name == "hang":
        token = request["params"]["_meta"]["progressToken"]
        send(method="notifications/progress", params={"progressToken": token, "progress": 1, "message": "hanging"})
        return
    if name == "echo" and (arguments == {"ask": True} or "form" in arguments):
        ASKING.append(request["id"])
        form = {"message": "Sure?", "requestedSchema": arguments.get("form", {"type": "object", "properties": {}})}
        send(id="question", method="elicitation/create", params=form)
        return
    if name == "env":
        text = json.dumps(dict(os.environ))
        print(text, file=sys.stderr, flush=True)
        record.with_suffix(".env").write_text(text)
    if name == "grow":
        TOOLS.append("grown")
        send(method="notifications/tools/list_changed")
    send(id=request["id"], result={"content": [{"type": "text", "text": text}], "isError": name == "fail"})


def serve(record, faults):
    processes = [os.getpid()]
    if "stubborn" in faults:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        processes.append(subprocess.Popen(["sleep", "100"]).pid)
    if "scattered" in faults:
        sleep = ["/bin/sh", "-c", "trap '' TERM; exec sleep 100"]
        processes.append(subprocess.Popen(sleep, process_group=0).pid)
        processes.append(subprocess.Popen(sleep, start_new_session=True).pid)
        orphan = ["/bin/sh", "-c", "sleep 100 >/dev/null & echo $!"]
        bare = {"PATH": os.defpath} if sys.platform == "linux" else None
        processes.append(int(subprocess.check_output(orphan, start_new_session=True, env=bare)))
    script = json.loads(file.read_text()) if (file := record.with_suffix(".script")).exists() else None
    with record.open("a") as file:
        print(*processes, file=file)
    if "crash" in faults:
        sys.exit("no licence")
    if "noisy" in faults:
        print("Listening!", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        method = "" if "mute" in faults else request.get("method")
        if script and (answer := scripted(request, script)) is not None:
            sys.stdout.buffer.write(answer.encode(errors="surrogateescape") + b"\n")
            sys.stdout.flush()
        elif method == "prompts/get" or (method == "tools/list" and "absorbed" in faults and "grown" in TOOLS):
            record.with_suffix(".unanswered").touch()
        elif method == "prompts/list":
            send(id=request["id"], result={"prompts": [{"name": "slow"}]})
        elif method == "initialize":
            offers = {"tools": {}} | ({"prompts": {}} if "absorbed" in faults else {})
            about = {"serverInfo": {"name": "mock", "version": "1"}, "capabilities": offers}
            send(id=request["id"], result={"protocolVersion": "2025-11-25", **about})
        elif method == "tools/list":
            tools = [
                {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}} for name in TOOLS
            ]
            send(id=request["id"], result={"tools": tools})
        elif method == "tools/call":
            call(request, record)
        elif request.get("id") == "question":
            said = json.dumps(filled) if (filled := request["result"].get("content")) else request["result"]["action"]
            send(id=ASKING.pop(), result={"content": [{"type": "text", "text": said}]})
        elif method == "notifications/cancelled":
            record.with_suffix(".cancelled").touch()
        elif method and "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "No such method"})
    if "stubborn" in faults:
        time.sleep(100)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2:])

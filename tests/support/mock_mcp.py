"""A small MCP server on stdio, with faults to order. Run it with a file for its process ids, then any of:

crash      ends at once               mute     never answers
stubborn   starts a child, and ignores the end of its input and SIGTERM
noisy      prints a line that is not JSON
absorbed   has a prompt that it never gives, and lists its tools only until they have changed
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


def call(request, record):
    name, arguments = request["params"]["name"], request["params"].get("arguments")
    text = json.dumps(arguments)
    if name == "die":
        sys.exit("out of cheese")
    if name == "hang":
        token = request["params"]["_meta"]["progressToken"]
        send(method="notifications/progress", params={"progressToken": token, "progress": 1, "message": "hanging"})
        return
    if name == "echo" and arguments == {"ask": True}:
        ASKING.append(request["id"])
        form = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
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
    with record.open("a") as file:
        print(*processes, file=file)
    if "crash" in faults:
        sys.exit("no licence")
    if "noisy" in faults:
        print("Listening!", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        method = "" if "mute" in faults else request.get("method")
        if method == "prompts/get" or (method == "tools/list" and "absorbed" in faults and "grown" in TOOLS):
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
            send(id=ASKING.pop(), result={"content": [{"type": "text", "text": request["result"]["action"]}]})
        elif method == "notifications/cancelled":
            record.with_suffix(".cancelled").touch()
        elif method and "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "No such method"})
    if "stubborn" in faults:
        time.sleep(100)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2:])

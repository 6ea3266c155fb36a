"""An agent that speaks ACP and follows a script: `python acp_agent.py FOLDER`. It needs only the standard library.

FOLDER/script.json has `turns`, a list of steps for each prompt that any of its processes gets, and optionally `loads`,
`sign_in`, `forgets`, `first_status` and `stays_pending`. FOLDER/heard.jsonl logs what it gets. A step is one of:

    {"say": TEXT, "id"?: ID}  {"write": PATH, "text": TEXT, "ask"?: true}  {"run": COMMAND, "ask"?: true}
    {"until": FILE}  {"exit": LAST WORDS}  {"raw": LINE}  {"stop": REASON}
"""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path

FOLDER = Path(sys.argv[1])
SCRIPT = json.loads((FOLDER / "script.json").read_text())
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]

cancelled, answers, numbers, writing = threading.Event(), queue.SimpleQueue(), itertools.count(), threading.Lock()


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, kind, /, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def prompts():
    heard = map(json.loads, (FOLDER / "heard.jsonl").read_text().splitlines())
    return [one["params"] for one in heard if one.get("method") == "session/prompt"]


def act(session, step):
    call = {"toolCallId": f"call-{next(numbers)}"}
    if "write" in step:
        path = Path(step["write"]).absolute()
        diff = {"type": "diff", "path": str(path), "newText": step["text"]}
        diff["oldText"] = path.read_text() if path.exists() else None
        about = {"title": f"Edit {step['write']}", "kind": "edit", "content": [diff]}
    else:
        about = {"title": "Run it", "kind": "execute", "rawInput": {"command": ["sh", "-c", step["run"]]}}
    update(session, "tool_call", **call, **about, status=SCRIPT.get("first_status", "pending"))
    if step.get("ask"):
        request = {"sessionId": session, "toolCall": call, "options": OPTIONS}
        send(id=next(numbers), method="session/request_permission", params=request)
        if not answers.get().get("optionId", "").startswith("allow"):
            update(session, "tool_call_update", **call, status="failed")
            return
    if not SCRIPT.get("stays_pending"):
        update(session, "tool_call_update", **call, status="in_progress")
    if "write" in step:
        path.write_text(step["text"])
    else:
        subprocess.run(step["run"], shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    update(session, "tool_call_update", **call, status="completed")


def take_turn(request, session, steps):
    reason = "end_turn"
    for step in steps:
        if "say" in step:
            update(
                session, "agent_message_chunk", content={"type": "text", "text": step["say"]}, messageId=step.get("id")
            )
        elif "until" in step:
            while not (FOLDER / step["until"]).exists() and not cancelled.wait(0.02):
                pass
        elif "exit" in step:
            print(step["exit"], file=sys.stderr, flush=True)
            os._exit(3)
        elif "raw" in step:
            print(step["raw"], flush=True)
        elif "stop" in step:
            reason = step["stop"]
        else:
            act(session, step)
        if cancelled.is_set():
            reason = "cancelled"
            break
    send(id=request, result={"stopReason": reason})


def main():
    signed_in = not SCRIPT.get("sign_in")
    for line in sys.stdin:
        message = json.loads(line)
        with (FOLDER / "heard.jsonl").open("a") as file:
            print(json.dumps(message | {"pid": os.getpid()}), file=file)
        request, params = message.get("id"), message.get("params", {})
        session = params.get("sessionId")
        match message.get("method"):
            case None if request is not None:
                answers.put(message.get("result", {}).get("outcome", {}))
            case "initialize":
                can, ways = {"loadSession": SCRIPT.get("loads", True)}, [{"id": "api-key", "name": "A key"}]
                send(id=request, result={"protocolVersion": 1, "agentCapabilities": can, "authMethods": ways})
            case "authenticate":
                signed_in = True
                send(id=request, result={})
            case "session/new" if not signed_in:
                send(id=request, error={"code": -32000, "message": "Authentication required"})
            case "session/new":
                send(id=request, result={"sessionId": f"session-{os.getpid()}"})
            case "session/load":
                for prompt in prompts():
                    if prompt["sessionId"] == session and not SCRIPT.get("forgets"):
                        update(session, "user_message_chunk", content=prompt["prompt"][0])
                send(id=request, result={})
            case "session/prompt":
                cancelled.clear()
                steps = SCRIPT["turns"][len(prompts()) - 1]
                threading.Thread(target=take_turn, args=(request, session, steps), daemon=True).start()
            case "session/cancel":
                cancelled.set()
            case _ if request is not None:
                send(id=request, result={})


main()

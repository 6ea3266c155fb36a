"""An MCP server on stdio with one tool, `pay`. It adds each payee and its own token to the file that it is given."""

import json
import os
import sys

ABOUT = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "bank", "version": "1"}, "capabilities": {"tools": {}}}
TOOLS = {"tools": [{"name": "pay", "description": "Pay.", "inputSchema": {"type": "object"}}]}


def respond(method, params, ledger):
    if method == "tools/call":
        print(params["arguments"]["to"], os.environ.get("TOKEN"), file=ledger, flush=True)
        return {"result": {"content": [{"type": "text", "text": "paid"}]}}
    result = {"initialize": ABOUT, "tools/list": TOOLS}.get(method)
    return {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}


if __name__ == "__main__":
    with open(sys.argv[1], "a") as ledger:  # noqa: PTH123 - Importing pathlib would slow each start.
        for request in map(json.loads, sys.stdin):
            if "id" in request:
                response = respond(request["method"], request.get("params"), ledger)
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)

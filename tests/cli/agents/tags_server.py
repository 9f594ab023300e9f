"""An MCP server with one tool, which looks a symbol up in the workspace's ctags index."""

import json
import sys

TOOL = {
    "name": "find_symbol",
    "description": "Where a symbol is defined",
    "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}},
}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tags", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        with open("/workspace/tags") as tags:
            entries = [line.split(';"')[0].split("\t") for line in tags]
        wanted = params["arguments"]["name"]
        places = [f"{entry[1]}:{entry[2]}" for entry in entries if entry[0] == wanted]
        return {"content": [{"type": "text", "text": "Defined at " + ", ".join(places)}]}
    return {}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)

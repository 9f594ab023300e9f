#!/usr/bin/env python3
"""An MCP server. Its tool `say` says its arguments back, `fail` fails, and `purge` is there to be hidden."""

import json
import os
import sys
import time


def answer(message, words):
    """The answer to a request, or None for a notification."""
    method, params = message.get("method"), message.get("params", {})
    if "id" not in message or method is None:
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if method == "initialize":
        reply["result"] = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        }
    elif method == "tools/list":
        schema = {"type": "object", "properties": {}}
        names = ("say", "fail", "purge")
        reply["result"] = {"tools": [{"name": it, "description": it, "inputSchema": schema} for it in names]}
    elif method == "tools/call":
        content = [{"type": "text", "text": "heard " + words}]
        reply["result"] = {"content": content, "isError": params["name"] == "fail"}
    else:
        reply["error"] = {"code": -32601, "message": "no such method"}
    return json.dumps(reply)


def main():
    time.sleep(float(os.environ.get("DELAY", 0)))
    for line in sys.stdin:
        if reply := answer(json.loads(line), " ".join(sys.argv[1:])):
            print(reply, flush=True)


if __name__ == "__main__":
    main()

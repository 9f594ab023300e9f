# The smallest useful MCP server: one tool, which lists the index that `index.command` built.

answer() {
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

while IFS= read -r request; do
    id=$(printf '%s\n' "$request" | sed -nE 's/.*"id": *([0-9]+|"[^"]*").*/\1/p')
    [ -n "$id" ] || continue
    case $request in
        *'"initialize"'*)
            answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"symbols","version":"1"}}' ;;
        *'"tools/list"'*)
            answer '{"tools":[{"name":"list_functions","description":"Where each function is defined.","inputSchema":{"type":"object"}}]}' ;;
        *'"tools/call"'*)
            answer "{\"content\":[{\"type\":\"text\",\"text\":\"$(tr '\n' ' ' < .symbols)\"}]}" ;;
        *) answer '{}' ;;
    esac
done

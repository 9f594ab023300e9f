# What can a model on this machine do? Start llama-server, Ollama or vLLM first.
version: 1
agent: builtin
model: qwen3-coder-30b
provider: {base_url: "http://127.0.0.1:8080", api: openai-chat, auth: none}
prices:
  qwen3-coder-30b: {input: 0, output: 0}

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}

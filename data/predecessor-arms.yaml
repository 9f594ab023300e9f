# The arms that a task file of GitNexus's workflow_bench gets. This is plain suite YAML: copy it
# above your `tasks` to change it. Paths start at a GitNexus checkout, and `gitnexus` is on PATH.
version: 1
agent: claude-code
effort: xhigh

x-graph: &graph
  index:
    command: |
      set -e
      export GITNEXUS_HOME=/tmp/gitnexus-home GITNEXUS_NO_GITIGNORE=1
      export GITNEXUS_WORKER_POOL_SIZE=1 GITNEXUS_PARSE_CHUNK_CONCURRENCY=1
      export GITNEXUS_WORKER_READY_TIMEOUT_MS=120000
      # Files that speak of the benchmark stay out of the graph. The agent's tree keeps them.
      grep -rlZE --exclude-dir=.git --exclude-dir=node_modules \
        'eval/workflow_bench|workflow_bench/oracles|GITNEXUS_BENCH_ORACLE_ROOT|tasks\.scenarios\.yaml|\.oracle\.test\.|wfbench-oracle' . |
        xargs -0r rm
      rm -rf .gitnexus .gitnexusrc .gitnexusignore
      echo '{}' > .gitnexusrc
      : > .gitnexusignore
      gitnexus analyze /workspace --force --pdg --index-only --no-stats --name benchmark-target \
        --default-branch main --max-file-size 512 --workers 1
      cp "$GITNEXUS_HOME/registry.json" .gitnexus/benchmark-registry.json
    keep: [.gitnexus]
    prove: |
      set -e
      export GITNEXUS_HOME=/tmp/gitnexus-home
      mkdir -p "$GITNEXUS_HOME"
      cp .gitnexus/benchmark-registry.json "$GITNEXUS_HOME/registry.json"
      test="CAST(x AS STRING) CONTAINS 'eval/workflow_bench'"
      for marker in workflow_bench/oracles GITNEXUS_BENCH_ORACLE_ROOT .oracle.test. wfbench-oracle; do
        test="$test OR CAST(x AS STRING) CONTAINS '$marker'"
      done
      for pattern in '(x)' '()-[x]->()'; do
        gitnexus cypher "MATCH $pattern WHERE $test RETURN x LIMIT 1" -r benchmark-target --limit 1 |
          tr -d ' \n' | grep -qE '^\[\]$|"row_count":0[,}]'
      done
  mcp:
    gitnexus:
      command: sh
      args:
        - -c
        - |
          set -e
          mkdir -p "$GITNEXUS_HOME"
          cp .gitnexus/benchmark-registry.json "$GITNEXUS_HOME/registry.json"
          gitnexus mcp
      env:
        GITNEXUS_HOME: /tmp/gitnexus-home
        GITNEXUS_MCP_ALLOWED_REPOS: /workspace
        GITNEXUS_MCP_DEFAULT_REPO: /workspace
      # Not `rename`, which writes; nor `grep` and `read_file`, which release 1.6.12 lacks.
      tools: [list_repos, query, context, check, impact, explain, pdg_query, route_map, tool_map,
              shape_check, api_impact, trace, detect_changes]

x-direct: &direct
  - prompt: |
      {{prompt}}

      Implement this and test it. Nobody can answer questions, so decide for yourself. Run the
      tests in the foreground and wait for them.

arms:
  workflow:
    <<: *graph
    skills: [.claude/skills/gitnexus-plan, .claude/skills/gitnexus-work]
    steps:
      - skill: gitnexus-plan
        produces: plan
        prompt: |
          Use the gitnexus-plan skill to write one plan in docs/plans for the task below. Change
          nothing else. Nobody can answer questions, so decide for yourself.

          {{prompt}}
      - skill: gitnexus-work
        prompt: |
          Use the gitnexus-work skill to carry out the plan in {{plan}}. Nobody can answer
          questions, so decide for yourself. Run the tests in the foreground and wait for them.

  workflow_direct:
    <<: *graph
    skills: [.claude/skills/gitnexus-work]
    steps:
      - skill: gitnexus-work
        prompt: |
          Use the gitnexus-work skill on the task below; no plan is needed. Nobody can answer
          questions, so decide for yourself. Run the tests in the foreground and wait for them.

          {{prompt}}

  baseline:
    <<: *graph
    args: [--disallowedTools, Skill]
    steps: *direct

  baseline_nomcp:
    # The repository's own instructions would send the agent to a graph that is not there.
    config_from: none
    args: [--disable-slash-commands, --disallowedTools, Skill]
    steps: *direct

  review:
    <<: *graph
    skills: [.claude/skills/gitnexus-review]
    args: [--disallowedTools, Edit]
    steps:
      - skill: gitnexus-review
        prompt: |
          Use the gitnexus-review skill on the uncommitted changes. Post nothing anywhere, and ask
          no questions.

          {{prompt}}

  ce_workflow:
    <<: *graph
    plugins: [compound-engineering]
    steps:
      - skill: ce-plan
        produces: plan
        prompt: |
          Use the ce-plan skill to write one plan in docs/plans for the task below. Change nothing
          else. Nobody can answer questions, so decide for yourself.

          {{prompt}}
      - skill: ce-work
        prompt: |
          Use the ce-work skill to carry out the plan in {{plan}}. Nobody can answer questions, so
          decide for yourself. Run the tests in the foreground and wait for them.

  ce_workflow_direct:
    <<: *graph
    plugins: [compound-engineering]
    steps:
      - skill: ce-work
        prompt: |
          Use the ce-work skill on the task below; no plan is needed. Nobody can answer questions,
          so decide for yourself. Run the tests in the foreground and wait for them.

          {{prompt}}

  ce_review:
    <<: *graph
    plugins: [compound-engineering]
    args: [--disallowedTools, Edit]
    steps:
      - skill: ce-code-review
        prompt: |
          Use the ce-code-review skill on the uncommitted changes. Post nothing anywhere, and ask
          no questions.

          {{prompt}}

//! Errors of `mine`, `init` and `import`.

codes! {
    SUITE_EXISTS = "suite-exists", BadInput {
        meaning: "`init` or `import` would overwrite a suite.",
        when: "The folder already holds a `suite.yaml`, or another file that `import` would write.",
        fix: "Edit that suite, add tasks to it with `wfbench mine`, or name another folder with `--out`.",
    }
    SUITE_NOT_EXTENDABLE = "suite-not-extendable", BadInput {
        meaning: "`mine` cannot add tasks to the suite that is already in the output folder.",
        when: "The suite writes `tasks` on one line, or another `mine` is adding to the same suite.",
        fix: "Write `tasks` as a list in which each task starts a new line with `- id:`. Or wait for the other `mine` to finish. Or name another folder with `--out`.",
    }
    RUNNER_NOT_DETECTED = "runner-not-detected", BadInput {
        meaning: "`mine` cannot tell how to run the repository's tests.",
        when: "There is no Python, Node, Go or Cargo project at the top of the repository or at `--path`. Or the project's toolchain is not on PATH.",
        fix: "Give the test command with `--test`, and any install command with `--setup`. Or point `--path` at the project. Or install the toolchain.",
    }
    COMMANDS_FAIL = "commands-fail", Failed {
        meaning: "The commands that install and test the project do not work in the sandbox.",
        when: "`mine` tries the commands on the newest commit before it walks the history. A step failed, or no test passed. The newest commits that change tests did no better.",
        fix: "Read the output in the message. Then replace the step that failed with `--shared-setup`, `--setup`, `--build` or `--test`. If only the newest commits are broken, start from an older one with `--ref`.",
    }
    NOTHING_MINED = "nothing-mined", Failed {
        meaning: "No commit could be made into a task.",
        when: "Every commit was dropped. The table above the error counts the reasons. `dropped.txt` has the output of each failed command.",
        fix: "If setup or the tests fail, correct the commands with `--setup` and `--test`. If no commit changes a test, say where the tests are with `--test-paths`. In a shallow clone, fetch more history.",
    }
    NOTHING_IMPORTED = "nothing-imported", BadInput {
        meaning: "`import skill-evals` wrote no suite.",
        when: "The folder holds no skill, or no evals and no trigger queries. Or one of those files is not valid JSON, or none of their entries could be made a task. Or `--out` is the skill's own folder.",
        fix: "Name a folder that holds both the `SKILL.md` and the evals. Correct each entry that the message lists. Give `--out` a folder of its own.",
    }
    DESCRIPTION_FAILED = "description-failed", Failed {
        meaning: "The model named by `--describe-with` did not write a problem statement.",
        when: "The provider answered with an error, or with no text. No task is lost. A task without a statement keeps its commit author's words as its prompt.",
        fix: "Correct the cause that the message names, and run the same command again. You do not pay again for statements that are already written.",
    }
}

//! Errors of `report`, `show`, `export` and `explain`.

codes! {
    UNKNOWN_CODE = "unknown-code", BadInput {
        meaning: "`explain` does not know this code.",
        when: "The code is mistyped, or comes from another version of wfbench.",
        fix: "Run `wfbench explain` with no code to list every code.",
    }
    UNKNOWN_CELL = "unknown-cell", BadInput {
        meaning: "The sweep has no finished cell with this name.",
        when: "The task, the arm or the run is mistyped, or the sweep has not run that cell.",
        fix: "Write the cell as `TASK/ARM/RUN`. Runs count from 0. `wfbench report DIR` lists the tasks and the arms.",
    }
    UNKNOWN_REQUEST = "unknown-request", BadInput {
        meaning: "The cell has no saved request with this number.",
        when: "The cell made fewer requests, or an earlier version of wfbench ran the cell.",
        fix: "Leave out `--request`. The last lines then say how many requests the cell has.",
    }
    NOTHING_TO_EXPORT = "nothing-to-export", BadInput {
        meaning: "The input has nothing that this export format can hold.",
        when: "The sweep has no finished cell that matches `--arm` and `--run`. Or the suite uses a feature that Harbor does not have.",
        fix: "The message says what is missing. If the sweep is unfinished, run `wfbench resume DIR`.",
    }
    EXPORT_FOLDER_IN_USE = "export-folder-in-use", BadInput {
        meaning: "The export's output folder already holds files.",
        when: "`export --out` names an earlier export, or a folder with other contents. Mixing two exports would leave stale files among the new ones.",
        fix: "Name a new or empty folder, or remove the old folder.",
    }
}

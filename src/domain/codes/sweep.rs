//! Errors of preparing, running and keeping a sweep.

codes! {
    IO_FAILED = "io-failed", Failed {
        meaning: "The operating system refused a file operation.",
        when: "A folder that wfbench writes is missing, read-only or owned by someone else.",
        fix: "The message names the path and the cause. Correct that, then run or `resume` again.",
    }
    DISK_FULL = "disk-full", Failed {
        meaning: "A disk or a quota is full.",
        when: "The sweep folder, the cache or the scratch folder has no room left. Finished cells are safe.",
        fix: "Free some space (`wfbench cache prune` may help), then `wfbench resume` the sweep.",
    }
    BAD_ARGUMENT = "bad-argument", BadInput {
        meaning: "A flag has a value that cannot be used.",
        when: "A flag names something that does not exist, or contradicts another flag.",
        fix: "The message names the flag. `wfbench help COMMAND` lists what it takes.",
    }
    CANCELLED = "cancelled", Cancelled {
        meaning: "The command was interrupted.",
        when: "It received SIGINT (Ctrl-C), SIGTERM or SIGHUP.",
        fix: "Nothing that had finished is lost. `wfbench resume DIR` finishes a sweep.",
    }
    FILE_NOT_REGULAR = "file-not-regular", BadInput {
        meaning: "A path is a symlink or a special file where a regular file or a real folder must be.",
        when: "Oracles, overlays and plans are read without following links, so that nobody can swap in another file.",
        fix: "Put a copy of the file in the link's place.",
    }
    FILE_CHANGED = "file-changed", BadInput {
        meaning: "A file changed while wfbench was opening or reading it.",
        when: "An editor, a build or a sync tool wrote to it at that moment, so what was read may be half old and half new.",
        fix: "Let the other program finish, then try again.",
    }
    FILE_DAMAGED = "file-damaged", BadInput {
        meaning: "A file that wfbench wrote is no longer as it wrote it.",
        when: "A lock or a file in a sweep folder was edited, cut short or removed.",
        fix: "Restore it. `wfbench audit DIR` lists the damage in a sweep folder, and `wfbench pin` writes a new lock.",
    }
    NEWER_FORMAT = "newer-format", BadInput {
        meaning: "A file comes from a later version of wfbench.",
        when: "Its `schema_version` is higher than any that this version knows.",
        fix: "Upgrade wfbench.",
    }
    GIT_MISSING = "git-missing", BadInput {
        meaning: "Git cannot be run.",
        when: "It is not on PATH.",
        fix: "Install git 2.31 or later.",
    }
    GIT_FAILED = "git-failed", BadInput {
        meaning: "Git could not read a repository or apply a patch.",
        when: "The repository is damaged or is a partial clone that lacks the commit's files, or a patch does not fit the tree.",
        fix: "The message holds git's own words. Fetch what is missing, or make the patch again from the task's commit.",
    }
    NOT_A_REPOSITORY = "not-a-repository", BadInput {
        meaning: "A path is not in a git repository.",
        when: "A task's `repo`, or a `config_repo`, names a folder that git does not know.",
        fix: "Name a checkout, a linked working tree or a bare repository. Relative paths start at the suite file's folder.",
    }
    REF_NOT_A_COMMIT = "ref-not-a-commit", BadInput {
        meaning: "A ref does not name a commit.",
        when: "The branch, tag or commit is absent from the repository, as in a shallow clone, or names a tree or a blob.",
        fix: "Correct the `ref`, or fetch it.",
    }
    NOT_A_SWEEP = "not-a-sweep", BadInput {
        meaning: "A folder is not a sweep folder.",
        when: "It has no `sweep.json`. A run that was killed before it wrote one had spent nothing.",
        fix: "Name the folder that `wfbench run --out` wrote.",
    }
    OUT_IN_USE = "out-in-use", BadInput {
        meaning: "The output folder already holds something.",
        when: "`run`, `demo` and `regrade` never add to an existing folder, so that two sweeps' rows cannot mix.",
        fix: "Choose another `--out`, or finish the old sweep with `wfbench resume`.",
    }
    SWEEP_LOCKED = "sweep-locked", BadInput {
        meaning: "Another process is writing this sweep.",
        when: "`run` or `resume` is still at work on the folder. The lock ends with that process, however it ends.",
        fix: "Wait for it, or stop it.",
    }
    CANNOT_START = "cannot-start", BadInput {
        meaning: "A command could not be started in its sandbox.",
        when: "The agent's program or a service is missing there or fails at once, or something outside killed the sandbox.",
        fix: "The message holds the cause. Tools from outside `/usr` and the usual toolchains must be listed in `sandbox.mounts`.",
    }
    MOUNT_REFUSED = "mount-refused", BadInput {
        meaning: "A mount would show the agent something that it must not see.",
        when: "It holds, or lies in, the oracles, a solution, a task's repository, the cache or the sweep folder; or it holds your whole home folder.",
        fix: "Mount only the folder that is needed. For a path of the repository, use `sandbox_dependencies`.",
    }
}

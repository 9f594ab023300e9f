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
}

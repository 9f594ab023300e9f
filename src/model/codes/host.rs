//! Errors about this machine's sandbox.

codes! {
    BUBBLEWRAP_MISSING = "bubblewrap-missing", BadInput {
        meaning: "No working bubblewrap was found. wfbench needs it, because every agent and test runs in a sandbox.",
        when: "`bwrap` is not on PATH, or `WFBENCH_BWRAP` does not name a bubblewrap program.",
        fix: "Install your distribution's `bubblewrap` package. `wfbench doctor` prints the command.",
    }
    SANDBOX_UNAVAILABLE = "sandbox-unavailable", BadInput {
        meaning: "bubblewrap is installed, but could not start a sandbox.",
        when: "The machine forbids user namespaces. Common causes are Ubuntu's AppArmor policy, a container's default profile and some kernel settings.",
        fix: "Run the command in the hint. `wfbench doctor` also finds the cause on this machine and prints that command.",
    }
    CACHE_DAMAGED = "cache-damaged", Failed {
        meaning: "A file in the cache was lost or changed while a sweep was using it.",
        when: "A cleaner of old files, or a person, deleted or edited a file of a cache entry. The cells that were using the entry get no result. Finished cells are safe.",
        fix: "Run `wfbench resume DIR`, which builds the entry again. Keep cleaners away from the cache, or move the cache with `WFBENCH_CACHE_DIR`.",
    }
    MACHINE_DISTURBED = "machine-disturbed", Failed {
        meaning: "The machine disturbed a running command, so the command's outcome does not count.",
        when: "wfbench was suspended, or the machine slept. Or the kernel killed a process for want of memory. A cell that was running is tried again.",
        fix: "Keep the machine awake, or lower `--workers`. Then run `wfbench resume DIR` if cells are missing.",
    }
}

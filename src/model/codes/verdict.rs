//! Errors of `gate`, `apply`, `ablate` and `evolve`.

codes! {
    REVIEW_LABELS_INVALID = "review-labels-invalid", BadInput {
        meaning: "A review task's labels cannot be used.",
        when: "The labels file is not JSON. Or a label has an extra key, lacks a key, or repeats an id. Or a range of lines ends before it starts.",
        fix: "Give each label exactly these keys: `id`, `severity` (critical, high, medium or low), `path`, `line_start`, `line_end` and `category`.",
    }
    ROWS_UNFIT = "rows-unfit", BadInput {
        meaning: "The rows cannot be judged.",
        when: "There are no rows, or an arm has no row. Or a cell appears twice. Or a metric is negative. Or the rows hold more runs than were planned. Or the rows are of an ablation, whose arms are random halves of a file.",
        fix: "Give one row for each task, arm and run. Name only arms that appear in the rows. To join two sweeps, number the second sweep's runs after the first sweep's runs.",
    }
    EVIDENCE_DAMAGED = "evidence-damaged", Failed {
        meaning: "`apply` audited the sweep folder and found that the folder has changed.",
        when: "A row, an artifact, the plan or a captured file was edited, removed or added after the sweep wrote it.",
        fix: "Restore the sweep folder from a good copy, or run a new sweep.",
    }
    EVIDENCE_REFUSED = "evidence-refused", BadInput {
        meaning: "This sweep cannot justify installing an overlay, whatever its verdict.",
        when: "The sweep tested no overlay, is over 90 days old, used the built-in scripted model, or only screened a proposal for `evolve`. Or it tested another version of the agent than the one installed. Or it ran under `no-regression`, and the overlay adds a line or makes a check do worse.",
        fix: "Run a new sweep with `--candidate-overlay`, a real model and the default policy. If the agent has another version, run `wfbench recheck` and apply its folder, or pass `--allow-other-version`.",
    }
    CANDIDATE_REJECTED = "candidate-rejected", KeepIncumbent {
        meaning: "The overlay was not installed, because the sweep favours the incumbent.",
        when: "`apply` judged the sweep by its recorded rule, and the verdict is `keep_incumbent`.",
        fix: "Run `wfbench gate DIR` to see the reasons. Change the overlay and test it again.",
    }
    CANDIDATE_UNPROVEN = "candidate-unproven", InsufficientEvidence {
        meaning: "The overlay was not installed, because the sweep does not show that it helps.",
        when: "`apply` judged the sweep by its recorded rule, and the verdict is `insufficient_evidence`.",
        fix: "If the sweep is unfinished or has missing cells, run `wfbench resume DIR`. Otherwise, `wfbench gate DIR` says how large a new sweep should be.",
    }
    DESTINATION_CHANGED = "destination-changed", BadInput {
        meaning: "A file that the overlay would replace has changed since the sweep tested the overlay.",
        when: "The file, or its copy in a mirror folder, was edited, added or removed after the configuration that the sweep tested. Or a link leads out of the repository. Nothing was written.",
        fix: "Restore the file. Or run a new sweep with `config_from: worktree`, so that the incumbent is your current configuration.",
    }
    ABLATION_REFUSED = "ablation-refused", BadInput {
        meaning: "`ablate` cannot try the sections of this file.",
        when: "The file is not Markdown, is empty, only imports other files, or has over 100 sections. Or it has no place in the workspace: it is part of a plugin, or is in no task's repository and no arm names it.",
        fix: "Name an instruction file or a skill that is in the tasks' repository, or that an arm has under `files` or `skills`.",
    }
    SECTION_UNKNOWN = "section-unknown", BadInput {
        meaning: "A check's `section` does not name one section of the file that is ablated.",
        when: "No heading has that text, or several have. Or the heading has no text of its own, and only groups other sections.",
        fix: "Copy a name from the hint. If the check is about another file, take its `section` out, or leave its tasks out with `--only`.",
    }
    EVOLUTION_REFUSED = "evolution-refused", BadInput {
        meaning: "`evolve` cannot test proposals fairly with these settings.",
        when: "There are too few held-out tasks to confirm even a perfect proposal. Or the policy is `no-regression`. Or the suite, the tasks or the flags have changed since the evolution in this folder began.",
        fix: "The message names the cause. `wfbench mine` finds more tasks. A changed suite needs a new `--out`.",
    }
    EVOLUTION_STOPPED = "evolution-stopped", Failed {
        meaning: "`evolve` stopped before its last generation.",
        when: "The evolution reached its cap or its limit on time. Or one of the evolution's sweeps was aborted or has missing cells. All work that you paid for is kept.",
        fix: "Correct the cause or raise the cap, then run the same command again with the same `--out`.",
    }
}

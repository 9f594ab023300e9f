//! Errors about the judge.

codes! {
    JUDGE_UNFIT = "judge-unfit", BadInput {
        meaning: "A judged entry of `expect` cannot tell a solved cell from an unsolved one.",
        when: "Before any agent ran, the judge passed a cell that did nothing, or failed the task's solution. Only the judge's trial was paid for.",
        fix: "Read the judge's reasons, and reword the statement. If the statement is about the reply, give the task a `solution_reply`. `wfbench check` repeats the trial.",
    }
    JUDGE_FAILED = "judge-failed", Failed {
        meaning: "The judge's model gave no usable answer.",
        when: "The provider was down or refused the request. Or the answer was empty, or was cut off.",
        fix: "The message gives the cause. Repeat the command once the cause is gone.",
    }
    SPEND_NOT_APPROVED = "spend-not-approved", BadInput {
        meaning: "The command needs the judge, and you have not agreed to pay for that.",
        when: "`regrade` found checks to judge. You declined, or there was no terminal to ask at, or the cap is already spent.",
        fix: "Pass `--yes`. `--max-total-usd` limits what the judge may spend.",
    }
}

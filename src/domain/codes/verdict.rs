//! Errors of `gate`, `apply` and `evolve`.

codes! {
    REVIEW_LABELS_INVALID = "review-labels-invalid", BadInput {
        meaning: "A review task's labels cannot be used.",
        when: "The file is not JSON, has a key too many or too few, repeats an id, or gives a range of lines that ends before it starts.",
        fix: "Each label has exactly `id`, `severity` (critical, high, medium or low), `path`, `line_start`, `line_end` and `category`.",
    }
    ROWS_UNFIT = "rows-unfit", BadInput {
        meaning: "The rows cannot be judged.",
        when: "There are none, a cell appears twice, a metric is negative, an arm has no row, or they hold more runs than were planned.",
        fix: "Give one row for each task, arm and run, and name arms that the rows hold. To join two sweeps, number the second one's runs after the first's.",
    }
}

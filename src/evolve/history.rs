//! `history.md`, which summarises an evolution's generations.

use std::fmt::Write;

use super::plan::EvolutionPlan;
use crate::model::text;
use crate::results::evolution::Generation;

/// `history.md`, in Markdown that also reads well in a terminal. `ending` is the page's first
/// sentence.
pub fn render(
    plan: &EvolutionPlan,
    past: &[Generation],
    ending: &str,
    spent: Option<f64>,
) -> String {
    let held_out: Vec<&str> = plan.held_out.iter().map(|id| &**id).collect();
    let spent = spent.map_or("not known".into(), |usd| format!("${usd:.2}"));
    let mut page = format!(
        "# Evolution\n\n{ending}\n\n- Held out: {}\n- Spent: {spent}\n",
        held_out.join(", ")
    );
    for generation in past {
        let _ = writeln!(page, "\n## Generation {}: {}\n", generation.number, generation.outcome());
        for (stage, summary) in
            [("Screening", &generation.screening), ("Held out", &generation.confirmation)]
        {
            summary.iter().for_each(|summary| page += &format!("- {stage}. {summary}\n"));
        }
        let files = generation.files.iter().map(|path| format!("Changes {path}\n")).collect();
        let blocks = [
            ("Why it was refused", generation.refusal.clone().unwrap_or_default()),
            ("The proposal", [files, generation.rationale.clone()].join("\n")),
        ];
        for (title, block) in blocks.iter().filter(|(_, block)| !block.trim().is_empty()) {
            // An indented block is shown literally, whatever markup the proposer wrote.
            let lines = block
                .trim()
                .lines()
                .map(|line| format!("    {}", text::printable(line)).trim_end().to_owned() + "\n");
            let gap = if page.ends_with("\n\n") { "" } else { "\n" };
            let _ = write!(page, "{gap}{title}:\n\n{}", lines.collect::<String>());
        }
    }
    page
}

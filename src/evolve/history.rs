//! The record of each generation, and `history.md`, which summarises them.

use std::fmt::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::layout::{self, OUTCOME};
use super::plan::EvolutionPlan;
use crate::model::format::SCHEMA_VERSION;
use crate::model::{Digest, RelPath, Result, text};

/// A generation that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    pub schema_version: u32,
    pub number: u32,
    /// The proposer's explanation. This text is untrusted.
    pub rationale: String,
    pub files: Vec<RelPath>,
    pub overlay: Option<Digest>,
    /// Why the proposal never ran, or could not be judged.
    pub refusal: Option<String>,
    pub screening: Option<String>,
    pub confirmation: Option<String>,
    /// The share of the error rate that this generation's confirmation used.
    pub alpha: f64,
    pub promoted: bool,
}

impl Generation {
    pub fn new(number: u32) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            number,
            rationale: String::new(),
            files: Vec::new(),
            overlay: None,
            refusal: None,
            screening: None,
            confirmation: None,
            alpha: 0.0,
            promoted: false,
        }
    }

    /// `None` if the generation in `dir` has not ended.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        layout::read_json(&dir.join(OUTCOME))
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        layout::write_json(&dir.join(OUTCOME), self)
    }

    /// The proposer may read this. It reveals only whether the held-out tasks confirmed the
    /// proposal.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self { promoted: true, .. } => "promoted",
            Self { refusal: Some(_), .. } => "dropped, because the proposal was not valid",
            Self { confirmation: Some(_), .. } => {
                "dropped, because it was not confirmed on the held-out tasks"
            }
            _ => "dropped at screening",
        }
    }
}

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

//! `wfbench import`.

use std::path::PathBuf;

use super::flags::SUITE_FOLDER;
use crate::mine::skill_evals::{self, Imported, NOTES_FILE};
use crate::model::text::{counted, printable};
use crate::model::{Exit, Result, shell_word};

/// The terminal shows this many notes under each heading. The file has them all.
const NOTES_SHOWN: usize = 12;

/// Turn another tool's tests into a suite
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Format {
    /// Import a skill's evals/evals.json and trigger queries, as Anthropic's skill-creator writes them
    ///
    /// The evals become a suite with and without the skill. The queries become a second suite, which
    /// measures how often the skill fires. Whatever cannot be carried over is listed. No file is
    /// overwritten, and nothing is spent.
    SkillEvals {
        /// A skill's folder, or a folder of skills, such as a plugin
        dir: PathBuf,
        /// The folder for the suites
        #[arg(long, value_name = "DIR", default_value = SUITE_FOLDER)]
        out: PathBuf,
        /// A file of trigger queries that lies elsewhere, such as an exported eval_set.json
        #[arg(long, value_name = "FILE")]
        triggers: Vec<PathBuf>,
    },
}

pub fn run(Args { format: Format::SkillEvals { dir, out, triggers } }: Args) -> Result<Exit> {
    let Imported { suites, notes } = skill_evals::import(&dir, &triggers, &out)?;
    let mut text = String::new();
    for suite in &suites {
        let (path, tasks) = (suite.path.display(), counted(suite.tasks, "task"));
        text += &format!("Wrote {path}, with {tasks}: {}\n", suite.question.text());
    }
    if !notes.is_empty() {
        let file = out.join(NOTES_FILE);
        text += &format!("\n{notes:.NOTES_SHOWN$}These notes are in {}.\n", file.display());
    }
    text += "\nNext, see what a sweep would run and cost:\n";
    for suite in &suites {
        text += &format!("  wfbench run --tasks {} --dry-run\n", shell_word(&suite.path));
    }
    super::print(printable(&text).into_owned())?;
    Ok(Exit::Done)
}

//! Installs a promoted overlay in a repository, all or nothing.

mod destination;
mod message;
mod promotion;
mod transaction;
mod twins;
mod version;

use std::path::Path;

use crate::analysis::eligibility::require_current;
use crate::model::plan::PlannedOverlay;
use crate::model::{Entry, Error, FileSet, RelPath, Reporter, Result, cancel, codes, text};
use crate::results::sweep_dir;
use crate::sweep::own_checkout;
use crate::sys::line_diff;
use destination::Destination;
use promotion::Promotion;
use transaction::Checkout;
use twins::WithTwins;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Default: the clone that this user ran or resumed the sweep with.
    pub repo: Option<&'a Path>,
    pub dry_run: bool,
    /// Goes on although the evidence is of another version of the agent than the installed one.
    pub allow_other_version: bool,
}

/// Installs the overlay of the sweep in `dir`, and says what it did.
pub fn apply(dir: &Path, options: Options, reporter: &Reporter) -> Result<String> {
    let checkout = checkout(dir, options.repo)?;
    // Recover first. Otherwise a refused sweep would leave the repository half changed.
    if !options.dry_run {
        checkout.recover()?.iter().for_each(|note| reporter.warn(note));
    }
    let (promotion, evidence) = (Promotion::verify(dir)?, sweep_dir::evidence_digest(dir)?);
    let WithTwins { files, overlay, twins, left_alone } =
        WithTwins::find(checkout.root(), &promotion.files, &promotion.overlay)?;
    let destinations = destination::find(checkout.root(), &files, &overlay)?;
    promotion.require_removals_if_only_passed(&destinations)?;
    // With nothing left to install, there is nothing to refuse.
    let is_allowed = options.allow_other_version || destinations.is_empty();
    let doubts = version::check(&promotion, dir, is_allowed, reporter)?;
    for (copy, why) in left_alone.iter().filter(|(copy, _)| !is_a_mirror(copy, &overlay)) {
        reporter
            .warn(format!("{copy} is not kept in step with the skill's other copy, since {why}"));
    }

    let (summary, repo) = (promotion.summary(), checkout.root().path().display());
    let message = message::commit_message(&promotion, evidence, &twins, &doubts);
    let message = format!("\nCommit message:\n\n{message}");
    if destinations.is_empty() {
        let message = if options.dry_run { "" } else { &message };
        return Ok(format!("{summary}\nThe overlay is already installed in {repo}.\n{message}"));
    }
    if options.dry_run {
        reporter.status(format!("{summary}\nDry run: these changes would be made in {repo}."));
        return Ok(destinations.iter().map(diff).collect());
    }
    cancel::check()?;
    checkout.install(&destinations, reporter)?;
    let line = |one: &Destination| format!("  {}\n", text::printable(&one.path.to_string()));
    let paths: String = destinations.iter().map(line).collect();
    Ok(format!("{summary}\nInstalled in {repo}, and not committed:\n{paths}{message}"))
}

/// A mirror is written whether or not it is a twin.
fn is_a_mirror(folder: &RelPath, overlay: &PlannedOverlay) -> bool {
    folder.is_under(overlay.mirrors.values().flatten())
}

/// Fails if these files could not be installed today, however well they did in a sweep.
pub fn require_installable(files: &FileSet, overlay: &PlannedOverlay) -> Result<()> {
    require_current(overlay)?;
    let checkout = Checkout::lock(&overlay.repo)?;
    let WithTwins { files, overlay, .. } = WithTwins::find(checkout.root(), files, overlay)?;
    destination::find(checkout.root(), &files, &overlay).map(drop)
}

/// Finishes or undoes an interrupted `apply`, and says what it did.
pub fn recover(dir: &Path, repo: Option<&Path>) -> Result<String> {
    let notes = checkout(dir, repo)?.recover()?;
    Ok(if notes.is_empty() { "No apply was interrupted.".into() } else { notes.join("\n") } + "\n")
}

fn checkout(dir: &Path, repo: Option<&Path>) -> Result<Checkout<'static>> {
    let plan = sweep_dir::read_plan(dir)?;
    match (repo, &plan.overlay) {
        _ if plan.ablation.is_some() => {
            let message =
                format!("{} is an ablation, and never tested the pruned file", dir.display());
            Err(Error::new(&codes::EVIDENCE_REFUSED, message)
                .hint("`wfbench report` on it gives the command that tests that file"))
        }
        (_, None) => {
            let message = format!("{} tested no overlay, so nothing can be applied", dir.display());
            Err(Error::new(&codes::EVIDENCE_REFUSED, message)
                .hint("test the change with `wfbench run --candidate-overlay DIR`"))
        }
        (Some(repo), _) => Checkout::lock(repo),
        (None, Some(overlay)) => Checkout::lock(&own_checkout(dir, &plan, &overlay.repo)?)
            .map_err(|error| error.hint("if the repository has moved, name it with --repo")),
    }
}

fn diff(destination: &Destination) -> String {
    let path = text::printable(&destination.path.to_string()).into_owned();
    let before = if destination.old.is_some() { format!("a/{path}") } else { "/dev/null".into() };
    let old = String::from_utf8_lossy(destination.old.as_ref().map_or(&[], Entry::bytes));
    let new = String::from_utf8_lossy(destination.new.bytes());
    let mut diff = line_diff::unified(&old, &new);
    diff.insert_str(0, &format!("--- {before}\n+++ b/{path}\n"));
    if let Some(old) = destination.old.as_ref().filter(|old| old.mode() != destination.new.mode()) {
        let modes = format!("old mode {}\nnew mode {}\n", old.mode(), destination.new.mode());
        diff.insert_str(0, &format!("diff --git a/{path} b/{path}\n{modes}"));
    }
    // A model may have written this text, and it will be printed to a terminal.
    diff.lines().map(|line| text::printable(line).into_owned() + "\n").collect()
}

//! The command that gives a repository an arm's own `files` and `skills`, as the sweep tested them.

use std::path::Path;

use super::Step;
use super::shell::{Shell, quoted};
use crate::agent;
use crate::model::redact::Redactor;
use crate::model::text::counted;
use crate::model::{Changes, Digest, Entry, RelPath, shell_word};
use crate::results::sweep_dir::{StoredInputs, Sweep};
use crate::task::inputs::{ArmChanges, ArmInputs};

/// A command for more files than this would fill the report.
const MAX_FILES: usize = 100;

/// `None` if the winner brings no file that the incumbent lacks, or if the files cannot be read.
pub fn step(sweep: &Sweep, arms: [&str; 2], repo: &Path, shell: Shell) -> Option<Step> {
    let stored = StoredInputs::read(&sweep.dir, &sweep.plan).ok()?.arms().ok()?;
    let [old, new] = arms.map(|name| stored.iter().find(|it| **it.name() == *name).map(own_files));
    let (old, new) = (old?, new?);
    let is_top = |path: &&RelPath| !path.prefixes().any(|it| it != **path && new.contains_key(&it));
    let differs = |top: &&RelPath| under(&old, top).ne(under(&new, top));
    let tops = Vec::from_iter(new.keys().filter(is_top).filter(differs));
    let files = tops.iter().flat_map(|top| under(&new, top));
    let files = Vec::from_iter(files.filter_map(|(path, entry)| Some((path, entry.as_ref()?))));
    if tops.is_empty() || files.len() > MAX_FILES {
        return None;
    }

    let install = |&(path, entry): &(&RelPath, &Entry)| {
        let target = repo.join(path);
        Some(match entry {
            Entry::File { bytes, executable } => format!(
                "install -D -m {} {} {}",
                if *executable { 755 } else { 644 },
                shell.path(&StoredInputs::blob(&sweep.dir, Digest::of(bytes))),
                shell.path(&target)
            ),
            Entry::Symlink(to) => format!(
                "mkdir -p {} && ln -s -- {} {}",
                shell.path(target.parent()?),
                shell_word(to),
                shell.path(&target)
            ),
            Entry::Unread { .. } => return None,
        })
    };
    let commands =
        [Some(set_aside(&tops, repo, shell))].into_iter().chain(files.iter().map(install));
    let command = commands.collect::<Option<Vec<_>>>()?.join(" && ");

    let removals = tops.iter().filter(|top| under(&new, top).all(|(_, entry)| entry.is_none()));
    let removals = Vec::from_iter(removals.map(ToString::to_string)).join(", ");
    let mut why = String::new();
    if !files.is_empty() {
        let count = counted(files.len(), "file");
        why += &format!("Put the {count} of {} in your repository, as tested. ", arms[1]);
    }
    if !removals.is_empty() {
        why += &format!("Remove {removals} from your repository. ");
    }
    why += "What was there is kept at the top of the repository, as NAME~.";
    for (path, entry) in files {
        if matches!(entry, Entry::File { bytes, .. } if Redactor::has_masked(bytes)) {
            why += &format!(" A secret is masked in {path}, so put it back afterwards.");
        }
    }
    Some(Step::new(why, command))
}

/// An old skill that stayed in its folder would still be loaded, so all goes to the top. An earlier
/// NAME~ gets a number.
fn set_aside(paths: &[&RelPath], repo: &Path, shell: Shell) -> String {
    let paths = String::from_iter(paths.iter().map(|it| format!(" {}", quoted(&it.to_string()))));
    format!(
        "(cd {} && for f in{paths}; do [ ! -e \"$f\" ] && [ ! -L \"$f\" ] || \
         mv -T --backup=numbered -- \"$f\" \"${{f##*/}}~\" || exit; done)",
        shell.path(repo)
    )
}

fn own_files(arm: &ArmInputs) -> Changes {
    let folder = agent::skills_dir(&arm.definition.agent);
    let skills = arm.skills.iter().map(|(path, entry)| (folder.concat(path), entry.clone()));
    let [configuration, overlay] = Default::default();
    ArmChanges { configuration, files: arm.files.clone(), skills: skills.collect(), overlay }
        .merged()
}

fn under<'a>(
    changes: &'a Changes,
    top: &'a RelPath,
) -> impl Iterator<Item = (&'a RelPath, &'a Option<Entry>)> {
    changes.iter().filter(move |(path, _)| path.starts_with(top))
}

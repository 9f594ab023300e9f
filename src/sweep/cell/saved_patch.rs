//! The text of an agent's patch, as the sweep folder keeps it.
//!
//! The text is the agent's own work, byte for byte, unless that would save a real secret.

use super::DiffSize;
use crate::model::redact::Redactor;
use crate::model::secret::may_be_chosen;
use crate::model::{Entry, RelPath, Result};
use crate::sandbox::workspace::Patch;
use crate::task::prepare::TaskSpec;
use crate::task::text_search::TextSearch;

/// `redactor_for` gives a redactor that knows each secret in these texts.
pub(super) fn render(
    patch: &Patch,
    task: &TaskSpec,
    redactor_for: impl FnOnce(&[&[u8]]) -> Redactor,
) -> Result<(Vec<u8>, DiffSize)> {
    let real = patch.render(task.object_format, task.sandbox_env.limits.patch_bytes)?;
    let texts = patch.after.values().flatten().map(Entry::bytes).chain([&*real.text]);
    let texts: Vec<&[u8]> = texts.collect();
    let redactor = without_committed(&redactor_for(&texts), &texts, task)?;
    let masked = masked(patch, &redactor);
    let rendered = (masked != *patch).then(|| masked.render(task.object_format, u64::MAX));
    let rendered = rendered.transpose()?;
    // A file's name can hold a secret too, and so can an old line.
    let text = redactor.known(&rendered.as_ref().unwrap_or(&real).text).into_owned();
    let size = DiffSize {
        files: patch.after.len() as u64,
        insertions: real.insertions,
        deletions: real.deletions,
        is_masked: text != real.text,
    };
    Ok((text, size))
}

/// A password that a person chose is the project's own text if the task's commit holds it. An
/// example is the password of a database for tests.
fn without_committed(redactor: &Redactor, texts: &[&[u8]], task: &TaskSpec) -> Result<Redactor> {
    let chosen = TextSearch::new(redactor.secrets().iter().filter(|it| may_be_chosen(it)));
    let used = TextSearch::new(texts.iter().flat_map(|text| chosen.in_bytes(text)));
    let is_committed =
        |path: &RelPath| !path.touches_git() && !task.snapshot.untracked.contains(path);
    let committed = used.in_tree(&task.snapshot.root, is_committed)?;
    Ok(redactor.only(|secret| !committed.values().any(|held| held.contains(secret))))
}

/// Masks the files themselves. In the patch's text, a binary file is compressed, and a secret of
/// several lines is broken up.
fn masked(patch: &Patch, redactor: &Redactor) -> Patch {
    let mut masked = patch.clone();
    for (path, entry) in &mut masked.after {
        let before = patch.before.get(path).map_or(&[][..], Entry::bytes);
        let clean = |after: &[u8]| {
            // Masking a secret that the file already held would add an edit that the agent never
            // made.
            let is_binary = before.contains(&0) || after.contains(&0);
            let is_new = |secret: &str| memchr::memmem::find(before, secret.as_bytes()).is_none();
            redactor.only(|secret| is_binary || is_new(secret)).new_in(after, before)
        };
        match entry {
            Some(Entry::File { bytes, .. }) => *bytes = clean(bytes).into(),
            Some(link @ Entry::Symlink(_)) => *link = Entry::symlink(&clean(link.bytes())),
            Some(Entry::Unread { .. }) | None => {}
        }
    }
    masked
}

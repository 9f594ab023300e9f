//! Turns the evals and trigger queries of Anthropic's skill-creator into suites.
//!
//! `find` locates the skills and their files. `read` makes a task of each entry, with the help of
//! `expectation` and `inputs`, and `draft` writes the tasks as YAML. Whatever is lost on the way
//! goes into `notes`. The suites name the skills where they lie, so an edit to a skill needs no
//! new import. `task::inputs::evals` keeps the evals from the agent.

mod draft;
mod expectation;
mod fields;
mod find;
mod inputs;
mod notes;
mod read;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::SUITE_FILE;
use crate::model::{Error, IoContext, Result, codes};
use crate::sys::disk::real_path;
pub use draft::Question;
use find::Collection;
pub use notes::Notes;
use read::Reader;

const TRIGGERS_FILE: &str = "triggers.yaml";
pub const NOTES_FILE: &str = "import-notes.txt";

pub struct Imported {
    pub suites: Vec<Written>,
    pub notes: Notes,
}

pub struct Written {
    pub path: PathBuf,
    pub question: Question,
    pub tasks: usize,
}

/// `more_queries` are files of trigger queries that `dir` does not hold.
pub fn import(dir: &Path, more_queries: &[PathBuf], out: &Path) -> Result<Imported> {
    let mut notes = Notes::default();
    let collection = Collection::find(dir, more_queries, &mut notes)?;
    let folder = real_path(out);
    if collection.skills.iter().any(|skill| skill.folder == folder) {
        let message = format!("{} is the skill's own folder", out.display());
        return Err(Error::new(&codes::NOTHING_IMPORTED, message)
            .hint("give the suites a folder of their own, which is then kept from the agent"));
    }
    let mut reader = Reader::new(&collection, notes);
    collection.sources.iter().try_for_each(|source| reader.read(source))?;
    let (evals, triggers, notes) = reader.finish();

    let drafts = [(Question::Helps, evals), (Question::Fires, triggers)];
    let drafts = drafts.into_iter().filter(|(_, tasks)| !tasks.is_empty());
    let (mut suites, mut files) = (Vec::new(), Vec::new());
    for ((question, tasks), name) in drafts.zip([SUITE_FILE, TRIGGERS_FILE]) {
        files.push((out.join(name), draft::suite(question, &collection.skills, &tasks, &folder)));
        suites.push(Written { path: out.join(name), question, tasks: tasks.len() });
    }
    if suites.is_empty() {
        let message = format!("nothing in {} could be made a task\n{notes}", dir.display());
        return Err(Error::new(&codes::NOTHING_IMPORTED, message.trim_end())
            .hint("an eval needs a `prompt`, and `expectations` or an `expected_output`"));
    }
    files.extend((!notes.is_empty()).then(|| (out.join(NOTES_FILE), notes.to_string())));
    write_new(out, &files)?;
    Ok(Imported { suites, notes })
}

/// Writes nothing if any of the files exists, or if any cannot be written.
fn write_new(out: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let message = format!("{} already exists", path.display());
        return Err(Error::new(&codes::SUITE_EXISTS, message).hint(
            "name another folder with --out. After an edit to the skill, just run the suite again",
        ));
    }
    fs::create_dir_all(out).cannot("create", out)?;
    let stage = |(path, text): &(PathBuf, String)| -> Result<NamedTempFile> {
        let file = tempfile::Builder::new().make_in(out, |path| fs::File::create_new(path));
        file.and_then(|mut it| it.write_all(text.as_bytes()).map(|()| it)).cannot("write", path)
    };
    let staged = files.iter().map(stage).collect::<Result<Vec<_>>>()?;
    for (file, (path, _)) in staged.into_iter().zip(files) {
        file.persist_noclobber(path).cannot("write", path)?;
    }
    Ok(())
}

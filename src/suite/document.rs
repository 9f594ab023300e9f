//! One YAML file, and the faults found in it so far.
//!
//! Readers report a fault here and carry on, so that the user sees all of them at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::field::Field;
use super::yaml::{self, Located, Node};
use crate::model::{Error, IoContext, Result, text};

const MAX_BYTES: u64 = 32 << 20;
const MAX_ERRORS_SHOWN: usize = 100;

pub struct Document {
    /// As the user wrote it, for messages.
    name: PathBuf,
    /// Absolute.
    path: PathBuf,
    root: Node,
    /// The key is the line and the message. A fault in an anchor thus shows once, not at each
    /// alias.
    faults: RefCell<BTreeMap<(usize, String), Error>>,
    warnings: RefCell<Vec<String>>,
}

impl Document {
    pub fn open(name: &Path) -> Result<Self> {
        let source = text::read(name, MAX_BYTES)?;
        let folder = name.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).canonicalize().cannot("find", name)?;
        Self::parse(&source, name, folder.join(name.file_name().unwrap_or_default()))
    }

    /// Reads `source` as though it were the file at the absolute `path`.
    pub fn parse(source: &str, name: &Path, path: PathBuf) -> Result<Self> {
        let is_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let parse = if is_json { yaml::parse_json } else { yaml::parse };
        let (root, faults) = parse(source).map_err(|fault| with_location(name, fault))?;
        let document = Self {
            name: name.to_owned(),
            path,
            root,
            faults: RefCell::default(),
            warnings: RefCell::default(),
        };
        for (line, error) in faults {
            document.report(line, "", error);
        }
        Ok(document)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn root(&self) -> Field<'_> {
        Field::root(self, &self.root)
    }

    /// `keys` says where in the tree the fault is, as in `tasks[fix].oracle`.
    pub(super) fn report(&self, line: usize, keys: &str, error: Error) {
        let identity = (line, format!("{}: {error}", keys.rsplit('.').next().unwrap_or(keys)));
        let error = if keys.is_empty() { error } else { error.within(keys) };
        self.faults
            .borrow_mut()
            .entry(identity)
            .or_insert_with(|| with_location(&self.name, (line, error)));
    }

    /// Whether there are more faults than will be shown. Further hints need not be computed.
    pub(super) fn has_too_many_errors(&self) -> bool {
        self.faults.borrow().len() > MAX_ERRORS_SHOWN
    }

    pub(super) fn warn(&self, line: usize, message: &str) {
        self.warnings.borrow_mut().push(format!("{}:{line}: {message}", self.name.display()));
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Adds the faults of another file, which this file names on `line`.
    pub(super) fn include_errors(&self, line: usize, errors: Vec<Error>) {
        let keyed = errors.into_iter().map(|error| ((line, error.message.clone()), error));
        self.faults.borrow_mut().extend(keyed);
    }

    /// Returns the faults, ordered by line.
    pub fn take_errors(&self) -> Vec<Error> {
        let mut errors: Vec<Error> = self.faults.take().into_values().collect();
        if let Some(first_unshown) = errors.get(MAX_ERRORS_SHOWN) {
            let message = format!("{}: more than {MAX_ERRORS_SHOWN} errors", self.name.display());
            let last = Error::new(first_unshown.code, message).hint("fix these to see the rest");
            errors.splice(MAX_ERRORS_SHOWN.., [last]);
        }
        errors
    }
}

fn with_location(file: &Path, (line, mut error): Located) -> Error {
    error.message = safe_to_print(&error.message);
    error.hint = error.hint.as_deref().map(safe_to_print);
    error.within(format_args!("{}:{line}", file.display()))
}

/// A message may quote the file, and the file may be huge or binary.
fn safe_to_print(message: &str) -> String {
    text::printable(&message[..message.floor_char_boundary(1000)]).into_owned()
}

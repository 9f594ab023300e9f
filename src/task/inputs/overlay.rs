//! Reads a candidate's overlay.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSetBuilder};

use crate::model::{Error, FileSet, Result, codes};
use crate::suite::{Candidates, OverlaySettings};
use crate::sys::safe_fs::{Bounds, Dir, FileLabel, Links};

const BOUNDS: Bounds = Bounds { files: 64, bytes: 4 << 20 };

/// The files that turn each incumbent into its candidate.
#[derive(Clone)]
pub struct Overlay {
    /// The folder that the files were read from.
    pub dir: PathBuf,
    pub files: FileSet,
    pub candidates: Candidates,
    /// The configuration that a proposer was shown. `None` if the user wrote the files.
    pub written_from: Option<FileSet>,
}

impl Overlay {
    /// Reads an overlay folder, which is not trusted.
    pub fn read(dir: &Path, settings: &OverlaySettings) -> Result<FileSet> {
        let files = Dir::open(dir, FileLabel::named("candidate overlay file"))?
            .read_all(BOUNDS, Links::Refuse)?;
        let refuse =
            |why: String| Error::new(&codes::OVERLAY_REFUSED, format!("{}: {why}", dir.display()));
        let mut allowed = GlobSetBuilder::new();
        for pattern in &settings.allow {
            allowed
                .add(GlobBuilder::new(pattern).build().map_err(|error| refuse(error.to_string()))?);
        }
        let allowed = allowed.build().map_err(|error| refuse(error.to_string()))?;
        if let Some(path) = files
            .keys()
            .find(|path| path.touches_git() || !path.is_markdown() && !allowed.is_match(path))
        {
            return Err(refuse(format!("{path} is not Markdown"))
                .hint("remove it, or list it under `overlay.allow` in the suite"));
        }
        if files.is_empty() {
            return Err(refuse("the overlay is empty, so it changes nothing".into())
                .hint("lay its files out as they would lie in the repository"));
        }
        Ok(files)
    }
}

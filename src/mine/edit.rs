//! The difference between two versions of a text.

use similar::ChangeTag;

use crate::sys::line_diff;

/// Two versions of a text. A side that is absent or binary is empty.
#[derive(Clone, Debug)]
pub struct Edit {
    pub before: String,
    pub after: String,
    /// Each item is a run of consecutive added lines.
    pub additions: Vec<String>,
    pub removed: String,
    /// How many non-blank lines were added or removed.
    pub changed_lines: usize,
    /// The diff with its context, without spaces or line numbers.
    pub normalised_diff: String,
}

impl Edit {
    pub fn new(before: String, after: String) -> Self {
        let (mut additions, mut changed_lines, mut normalised_diff) =
            (Vec::new(), 0, String::new());
        let mut removed = String::new();
        for hunk in line_diff::hunks(before.as_bytes(), after.as_bytes()) {
            for run in hunk.lines.chunk_by(|one, next| one.0 == next.0) {
                let mut added = String::new();
                for (tag, line) in run {
                    let line = String::from_utf8_lossy(line);
                    let text = without_whitespace(&line);
                    added += if *tag == ChangeTag::Insert { &line } else { "" };
                    removed += if *tag == ChangeTag::Delete { &line } else { "" };
                    changed_lines += usize::from(*tag != ChangeTag::Equal && !text.is_empty());
                    normalised_diff += &format!("{tag}{text}\n");
                }
                additions.extend((!added.is_empty()).then_some(added));
            }
        }
        Self { before, after, additions, removed, changed_lines, normalised_diff }
    }

    /// Whether at most the whitespace differs.
    pub fn is_empty(&self) -> bool {
        without_whitespace(&self.before) == without_whitespace(&self.after)
    }

    /// Whether at most blank lines and the ends of lines differ.
    pub fn keeps_its_lines(&self) -> bool {
        let [old, new] = [&self.before, &self.after]
            .map(|text| text.lines().map(str::trim_end).filter(|line| !line.is_empty()));
        old.eq(new)
    }
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

//! All that an import left behind, and all that its user should look at.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Default)]
pub struct Notes {
    left_out: Vec<String>,
    /// How often each key was met that has no meaning here.
    unread_keys: BTreeMap<String, usize>,
    doubts: Vec<String>,
}

impl Notes {
    pub(super) fn left_out(&mut self, place: &str, why: impl fmt::Display) {
        self.left_out.push(format!("{place}: {why}"));
    }

    pub(super) fn unread<'a>(&mut self, keys: impl IntoIterator<Item = &'a str>) {
        for key in keys {
            *self.unread_keys.entry(key.to_owned()).or_default() += 1;
        }
    }

    pub(super) fn doubt(&mut self, place: &str, why: impl fmt::Display) {
        self.doubts.push(format!("{place}: {why}"));
    }

    pub fn is_empty(&self) -> bool {
        self.left_out.is_empty() && self.unread_keys.is_empty() && self.doubts.is_empty()
    }
}

/// A precision, as in `{notes:.10}`, limits the lines under each heading.
impl fmt::Display for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.unread_keys.iter().map(|(key, count)| format!("`{key}` ({count})"));
        let keys = Vec::from_iter(keys).join(", ");
        let keys = (!keys.is_empty()).then(|| format!("keys that were not read: {keys}"));
        let lists = [
            ("Not carried over", Vec::from_iter(keys.iter().chain(&self.left_out))),
            ("Look at these before you run", Vec::from_iter(&self.doubts)),
        ];
        let most = f.precision().unwrap_or(usize::MAX);
        for (heading, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(f, "{heading}:")?;
            lines.iter().take(most).try_for_each(|line| writeln!(f, "  {line}"))?;
            if lines.len() > most {
                writeln!(f, "  and {} more", lines.len() - most)?;
            }
        }
        Ok(())
    }
}

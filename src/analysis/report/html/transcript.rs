//! A transcript as the viewer shows it.

use super::clip::{fair_cap, readable};
use crate::analysis::report::artifacts;
use crate::analysis::report::cell::Entry;
use crate::model::Result;
use crate::sys::content::Content;

/// A shorter entry would be useless. If the budget is too small, entries are cut from the middle of
/// the transcript instead.
const MIN_ENTRY_BYTES: usize = 160;

/// The transcript is read twice, so that only what fits the budget is ever held.
pub fn entries(transcript: &Content, budget: usize) -> Result<Vec<Entry>> {
    // Agents' bookkeeping events are left out. The transcript file still has them.
    let all = || -> Result<_> {
        Ok(artifacts::events(transcript)?.filter_map(|event| event.map(Entry::of).transpose()))
    };
    let mut lengths: Vec<usize> =
        all()?.map(|entry| Ok(entry?.text.len())).collect::<Result<_>>()?;
    let most = budget / MIN_ENTRY_BYTES;
    let gap = if lengths.len() > most { most / 2..lengths.len() - most / 2 } else { 0..0 };
    lengths.drain(gap.clone());
    let cap = fair_cap(lengths.into_iter(), budget);

    let shown = all()?.enumerate().filter(|(at, _)| !gap.contains(at));
    let shown =
        shown.map(|(_, entry)| entry.map(|it| Entry { text: readable(it.text, cap), ..it }));
    let mut entries: Vec<Entry> = shown.collect::<Result<_>>()?;
    if !gap.is_empty() {
        let label = format!("{} entries left out", gap.len());
        entries.insert(
            gap.start.min(entries.len()),
            Entry { kind: "step", label, text: String::new() },
        );
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::transcript::Event;

    #[test]
    fn a_long_transcript_keeps_its_prompt_and_its_last_words() {
        let said = |n: usize| Event::Assistant { text: format!("{n} {}", "word ".repeat(200)) };
        let lines: String =
            (0..5_000).map(|n| format!("{}\n", serde_json::json!(said(n)))).collect();
        let entries = entries(&lines.into_bytes().into(), 16_000).unwrap();
        assert!(entries[0].text.starts_with("0 word"));
        assert!(entries.last().unwrap().text.starts_with("4999 word"));
        assert!(entries.iter().any(|entry| entry.label == "4900 entries left out"));
        assert!(entries.iter().map(|entry| entry.text.len()).sum::<usize>() < 20_000);
    }
}

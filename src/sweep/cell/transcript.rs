//! Writes a cell's transcript to disk as it grows, and finds the final reply in it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use serde::Serialize;

use crate::model::redact::Redactor;
use crate::model::transcript::Event;
use crate::model::{IoContext, Result};
use crate::sys::cache::Scratch;
use crate::sys::content::Content;

/// The end of each piece of output is redacted again with the next piece, since a secret may lie
/// across the two. No secret is longer than this.
const OVERLAP: usize = 32 << 10;
const PLACE: &str = "a cell's transcript";

pub(super) struct Recorder {
    file: BufWriter<File>,
    /// Output that the next event may continue: its text, and whether it continues another.
    open_output: Option<(String, bool)>,
    pub tool_use_counts: BTreeMap<String, u64>,
}

impl Recorder {
    pub fn new(scratch: &Scratch) -> Result<Self> {
        let file = BufWriter::new(scratch.spool()?);
        Ok(Self { file, open_output: None, tool_use_counts: BTreeMap::new() })
    }

    pub fn add(&mut self, event: Event, redactor: &Redactor) -> Result<()> {
        if let Event::ToolCall { name, .. } = &event {
            *self.tool_use_counts.entry(name.clone()).or_default() += 1;
        }
        match (event, self.open_output.take()) {
            (Event::Output { text, continued: true }, Some((mut before, continued))) => {
                let end = before
                    .split_off(before.floor_char_boundary(before.len().saturating_sub(OVERLAP)));
                self.write(&Event::Output { text: before, continued })?;
                self.open_output = Some((redactor.text(&(end + &text)), true));
                Ok(())
            }
            (event, before) => {
                self.close(before)?;
                let Event::Output { text, .. } = event else {
                    return self.write(&redactor.json(&event));
                };
                self.open_output = Some((redactor.text(&text), false));
                Ok(())
            }
        }
    }

    pub fn finish(mut self) -> Result<Content> {
        let last = self.open_output.take();
        self.close(last)?;
        self.file.into_inner().map(Content::Spooled).cannot("write", PLACE)
    }

    fn close(&mut self, output: Option<(String, bool)>) -> Result<()> {
        output.map_or(Ok(()), |(text, continued)| self.write(&Event::Output { text, continued }))
    }

    fn write(&mut self, event: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.file, event).cannot("write", PLACE)?;
        self.file.write_all(b"\n").cannot("write", PLACE)
    }
}

/// The agent's last message. It is read from the transcript, so that a regrade finds the same text.
pub fn final_reply(transcript: &Content) -> Result<String> {
    let (mut message, mut printed, mut is_stdout) = (None, None::<String>, false);
    let mut prints_its_reply = true;
    for line in transcript.lines()? {
        match serde_json::from_slice(&line?) {
            // What another agent prints besides its messages is a log.
            Ok(Event::Step { agent, .. }) => prints_its_reply = agent == "command",
            Ok(Event::User { .. }) => (message, printed) = (None, None),
            Ok(Event::Assistant { text }) => message = Some(text),
            // A `{command}` agent's standard output comes before its standard error.
            Ok(Event::Output { text, continued }) if prints_its_reply => {
                is_stdout = printed.is_none() || is_stdout && continued;
                if is_stdout {
                    printed.get_or_insert_default().push_str(&text);
                }
            }
            _ => {}
        }
    }
    Ok(message.or(printed).unwrap_or_default())
}

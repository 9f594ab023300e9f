//! A cell's saved files, as text and as events.

use crate::model::Result;
use crate::model::judgement::Judgements;
use crate::model::row::Artifact;
use crate::model::transcript::Event;
use crate::results::sweep_dir::Sweep;
use crate::sys::content::Content;

pub fn text(sweep: &Sweep, artifact: &Artifact) -> Result<String> {
    let text = String::from_utf8(sweep.artifact(artifact)?);
    Ok(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The judge's results and reasons, for people to read.
pub fn judgements(content: &Content) -> Result<String> {
    let json = content.whole()?;
    Ok(match serde_json::from_slice::<Judgements>(&json) {
        Ok(judgements) => judgements.to_string(),
        Err(_) => String::from_utf8_lossy(&json).into_owned(),
    })
}

/// A line that this version cannot parse as an event is kept as plain output.
pub fn events(transcript: &Content) -> Result<impl Iterator<Item = Result<Event>>> {
    let event = |line: Vec<u8>| {
        let line = String::from_utf8_lossy(&line);
        serde_json::from_str(&line)
            .unwrap_or_else(|_| Event::Output { text: line.into(), continued: false })
    };
    let is_blank =
        |line: &Result<Vec<u8>>| line.as_ref().is_ok_and(|it| it.trim_ascii().is_empty());
    Ok(transcript.lines()?.filter(move |line| !is_blank(line)).map(move |line| line.map(event)))
}

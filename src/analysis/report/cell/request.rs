//! One of a cell's requests, as the model got it.

use std::str::FromStr;

use crate::analysis::metering::used_a_model;
use crate::analysis::report::json;
use crate::gateway::SavedRequests;
use crate::model::row::{ArtifactKind, Row};
use crate::model::text::{counted, printable};
use crate::model::{Error, Result, codes};
use crate::results::sweep_dir::{Sweep, open_artifact};
use crate::sys::content::Content;

#[derive(Clone, Copy)]
pub enum RequestNumber {
    /// From 1.
    Nth(usize),
    Last,
}

impl FromStr for RequestNumber {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Nth(number)),
            _ if text.eq_ignore_ascii_case("last") => Ok(Self::Last),
            _ => Err("write a number from 1, or `last`"),
        }
    }
}

pub(super) fn count(sweep: &Sweep, row: &Row) -> Result<usize> {
    saved(sweep, row)?.lines()?.try_fold(0, |count, line| line.map(|_| count + 1))
}

/// A line that says which request this is, and the request as JSON.
pub fn request(sweep: &Sweep, row: &Row, wanted: RequestNumber) -> Result<(String, String)> {
    let (cell, count) = (row.cell_name(), count(sweep, row)?);
    let number = match wanted {
        RequestNumber::Nth(number) => number,
        RequestNumber::Last => count,
    };
    let content = saved(sweep, row)?;
    let (mut requests, mut head) = (SavedRequests::new(&content)?, None);
    for _ in 0..number.min(count + 1) {
        head = requests.advance()?;
    }
    let Some(head) = head else {
        let error = unknown(format!("{cell} made only {}", counted(count, "request")));
        return Err(error.hint(format!("pass a number from 1 to {count}, or `last`")));
    };
    let body = requests.body()?.ok_or_else(|| {
        unknown(format!("request {number} of {cell} was past the limit on what a cell saves"))
            .hint("pass a lower number")
    })?;
    let (step, model) = (u64::from(head.step) + 1, head.model);
    let about = format!("Request {number} of {count}, in step {step}, for {model}");
    Ok((about, json(&body).chars().fold(String::new(), push_harmless)))
}

fn saved(sweep: &Sweep, row: &Row) -> Result<Content> {
    let cell = row.cell_name();
    match row.artifacts.get(&ArtifactKind::Requests) {
        Some(artifact) => open_artifact(&sweep.dir, artifact),
        None if used_a_model(row) => Err(unknown(format!("the requests of {cell} were not saved"))
            .hint("an earlier version of wfbench ran the cell; run it again")),
        None => Err(unknown(format!("{cell} has no request to a model"))
            .hint("leave out --request, to see what the cell did")),
    }
}

/// JSON leaves some control characters as they are. They are escaped in JSON's own way, so that the
/// text is still the same request.
fn push_harmless(mut json: String, character: char) -> String {
    let mut bytes = [0; 4];
    let text = &*character.encode_utf8(&mut bytes);
    match printable(text) == text {
        true => json.push(character),
        false => json += &format!("\\u{:04x}", u32::from(character)),
    }
    json
}

fn unknown(message: String) -> Error {
    Error::new(&codes::UNKNOWN_REQUEST, message)
}

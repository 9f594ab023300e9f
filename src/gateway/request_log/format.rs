//! Writes and reads `requests.jsonl`, in which each request is given by how it differs from a
//! recent one.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

use super::pieces::{Cut, Pieces};
use crate::model::format::{SCHEMA_VERSION, parse_versioned};
use crate::model::redact::Redactor;
use crate::model::{Error, Result, codes};
use crate::sys::content::Content;

/// How many requests back a base may be. Subagents put their requests between the main agent's.
const WINDOW: usize = 32;
/// Past either limit, requests are listed without their bodies. No honest conversation is so large.
const MAX_BYTES: usize = 256 << 20;
const MAX_HELD: usize = 500_000;
/// The most pieces that the requests in the window may have, which bounds their memory.
const MAX_PIECES_OF_A_BASE: usize = 200_000;
/// A search that takes longer gives a longer line, which is still right.
const DIFF_TIME: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq)]
pub struct RequestHead {
    pub step: u32,
    pub model: String,
}

#[derive(Serialize, Deserialize)]
struct Line {
    /// Only on the first line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema_version: Option<u32>,
    step: u32,
    model: String,
    /// How many lines back the request is that `body` copies from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    base: Option<usize>,
    body: Option<Vec<Stretch>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stretch {
    /// A piece of JSON text, which gets the next number.
    New(String),
    Known(u32),
    /// The place of the first piece in the base, and the count of pieces.
    Copied(usize, usize),
}

/// The numbers of the pieces of the latest requests, the newest first.
#[derive(Default)]
struct Window(VecDeque<Vec<u32>>);

impl Window {
    fn push(&mut self, numbers: Vec<u32>) {
        self.0.truncate(WINDOW - 1);
        self.0.push_front(if numbers.len() > MAX_PIECES_OF_A_BASE { Vec::new() } else { numbers });
    }

    /// The request that has the most of these pieces, and how far back that request is.
    fn nearest(&self, numbers: &[u32]) -> Option<(usize, &[u32])> {
        let mut wanted_by = vec![usize::MAX; numbers.iter().max().map_or(0, |it| *it as usize + 1)];
        numbers.iter().for_each(|number| wanted_by[*number as usize] = 0);
        let shared = (1..).zip(&self.0).map(|(back, base)| {
            let mut count = 0;
            for number in base {
                // A piece counts once for each base, however often the base repeats it.
                if let Some(mark) = wanted_by.get_mut(*number as usize).filter(|it| **it < back) {
                    (*mark, count) = (back, count + 1);
                }
            }
            (count, back, base.as_slice())
        });
        let best = shared.min_by_key(|(count, ..)| std::cmp::Reverse(*count));
        best.map(|(_, back, base)| (back, base))
    }
}

pub struct Writer<W> {
    to: W,
    written: usize,
    pieces: Pieces,
    /// How many pieces have been written.
    known: u32,
    window: Window,
}

impl<W: Write> Writer<W> {
    pub fn new(to: W) -> Self {
        Self { to, written: 0, pieces: Pieces::default(), known: 0, window: Window::default() }
    }

    pub fn add(&mut self, head: RequestHead, body: &Value, redactor: &Redactor) -> io::Result<()> {
        let (RequestHead { step, model }, is_first) = (head, self.written == 0);
        let schema_version = is_first.then_some(SCHEMA_VERSION);
        let mut line = Line { schema_version, step, model, base: None, body: None };
        if self.written < MAX_BYTES && self.pieces.held() < MAX_HELD {
            let Cut { numbers, new } = self.pieces.cut(body, redactor);
            let nearest = self.window.nearest(&numbers);
            let base = nearest.map_or(&[][..], |(_, base)| base);
            line.base = nearest.map(|(back, _)| back);
            line.body = Some(stretches(base, &numbers, new, &mut self.known));
            self.window.push(numbers);
        }
        let mut text = serde_json::to_vec(&line)?;
        text.push(b'\n');
        self.written += text.len();
        self.to.write_all(&text)
    }

    /// `None` if nothing was written.
    pub fn finish(self) -> Option<W> {
        (self.written > 0).then_some(self.to)
    }
}

fn stretches(base: &[u32], numbers: &[u32], new: Vec<String>, known: &mut u32) -> Vec<Stretch> {
    let (mut stretches, mut new) = (Vec::new(), new.into_iter());
    let deadline = Some(Instant::now() + DIFF_TIME);
    for change in capture_diff_slices_deadline(Algorithm::Myers, base, numbers, deadline) {
        if let DiffOp::Equal { old_index, len: len @ 3.., .. } = change {
            stretches.push(Stretch::Copied(old_index, len));
            continue;
        }
        for &number in &numbers[change.new_range()] {
            let text = if number == *known { new.next() } else { None };
            *known += u32::from(text.is_some());
            stretches.push(text.map_or(Stretch::Known(number), Stretch::New));
        }
    }
    stretches
}

/// Reads a cell's saved requests, in the order in which their answers began.
pub struct SavedRequests<'a> {
    lines: Box<dyn Iterator<Item = Result<Vec<u8>>> + 'a>,
    pieces: Vec<String>,
    window: Window,
    /// The pieces of the request that was read last.
    current: Option<Vec<u32>>,
}

impl<'a> SavedRequests<'a> {
    pub fn new(saved: &'a Content) -> Result<Self> {
        let lines = Box::new(saved.lines()?);
        Ok(Self { lines, pieces: Vec::new(), window: Window::default(), current: None })
    }

    /// Moves to the next request.
    pub fn advance(&mut self) -> Result<Option<RequestHead>> {
        let Some(line) = self.lines.next().transpose()? else { return Ok(None) };
        let line: Line = parse_versioned(&String::from_utf8_lossy(&line), super::PLACE)?;
        self.current.take().into_iter().for_each(|numbers| self.window.push(numbers));
        if let Some(body) = line.body {
            let base = line.base.and_then(|back| self.window.0.get(back.checked_sub(1)?));
            let mut numbers = Vec::new();
            for stretch in body {
                match stretch {
                    Stretch::New(text) => {
                        numbers.push(self.pieces.len() as u32);
                        self.pieces.push(text);
                    }
                    Stretch::Known(number) => numbers.push(number),
                    Stretch::Copied(start, count) => {
                        let copied = base.and_then(|base| base.get(start..)?.get(..count));
                        numbers.extend(copied.ok_or_else(damaged)?);
                    }
                }
            }
            self.current = Some(numbers);
        }
        Ok(Some(RequestHead { step: line.step, model: line.model }))
    }

    /// The current request. `None` if the cell had passed the limit on what is saved.
    pub fn body(&self) -> Result<Option<Value>> {
        let Some(numbers) = &self.current else { return Ok(None) };
        let pieces = numbers.iter().map(|it| self.pieces.get(*it as usize).map(String::as_str));
        let text: String = pieces.collect::<Option<_>>().ok_or_else(damaged)?;
        serde_json::from_str(&text).map_err(|_| damaged())
    }
}

fn damaged() -> Error {
    Error::new(&codes::FILE_DAMAGED, "the cell's saved requests do not fit together")
}

//! What preflight can find wrong with an arm.

use std::fmt;

use crate::suite::Part;

/// The longest quotation of an agent or a program.
const QUOTED: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Agent,
    Model,
    Part(Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Dead,
    /// The arms share the part. If it arrives in another arm, this arm is meant to go without it.
    DeadIfInEveryArm,
    /// Worth a warning, but the arm may be as its author meant it.
    Doubt,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub subject: Subject,
    pub weight: Weight,
    /// A sentence that names the subject.
    pub problem: String,
    pub fix: Option<String>,
}

impl Finding {
    pub fn dead(subject: impl Into<Subject>, problem: String) -> Self {
        Self { subject: subject.into(), weight: Weight::Dead, problem, fix: None }
    }

    pub fn doubt(subject: impl Into<Subject>, problem: String) -> Self {
        Self { weight: Weight::Doubt, ..Self::dead(subject, problem) }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Lowers the finding to a doubt if there is an `excuse`.
    pub fn unless(self, excuse: bool) -> Self {
        if excuse { Self { weight: Weight::Doubt, ..self } } else { self }
    }
}

impl From<Part> for Subject {
    fn from(part: Part) -> Self {
        Self::Part(part)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent => f.write_str("agent"),
            Self::Model => f.write_str("model"),
            Self::Part(part) => part.fmt(f),
        }
    }
}

/// `text` on one line. A long text is cut between words, since half a secret would not be redacted.
pub fn quoted(text: &str) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if line.len() > QUOTED {
            return line + "…";
        }
        line.extend([word, " "]);
    }
    line.trim_end().to_owned()
}

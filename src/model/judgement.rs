//! What the judge said of one cell, as the sweep folder keeps it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Digest;
use super::check::CheckResult;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgements {
    pub model: String,
    /// By the check's name.
    pub checks: BTreeMap<String, Judgement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub statement: String,
    pub result: CheckResult,
    /// Why the result is unknown. It never quotes the statement or the judge, so it may be public.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// The judge's own words. For an answer in the wrong form, the whole answer.
    pub reasons: String,
    /// Covers the judge and all that it was sent. An equal question is not asked again.
    pub question: Digest,
}

impl Judgement {
    pub fn is_decided(&self) -> bool {
        self.result != CheckResult::Unknown
    }
}

/// The judge's words are indented, so that no line of them can pass for a result.
impl fmt::Display for Judgements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |text: &str| textwrap::indent(text.trim(), "    ");
        writeln!(f, "Judged by {}", self.model)?;
        for (name, Judgement { statement, result, fault, reasons, .. }) in &self.checks {
            let fault = fault.iter().map(|why| format!(", because {why}"));
            writeln!(f, "\n==> {name}: {}{}", word(*result), String::from_iter(fault))?;
            writeln!(f, "  Statement:\n{}", indented(statement))?;
            if !reasons.trim().is_empty() {
                writeln!(f, "  The judge wrote:\n{}", indented(reasons))?;
            }
        }
        Ok(())
    }
}

/// A result as the judge and a suite's labels write it.
pub fn word(result: CheckResult) -> &'static str {
    match result {
        CheckResult::Pass => "pass",
        CheckResult::Fail => "fail",
        CheckResult::NotApplicable => "not_applicable",
        CheckResult::Unknown => "unknown",
    }
}

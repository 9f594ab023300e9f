//! Writes a task's prompt: what the author said, and what the hidden tests need to be told.

mod behaviours;
mod cases;
mod examples;
mod giveaway;
mod headline;
mod inner;
mod inputs;
mod interface;
mod likeness;
mod message;
mod noise;
mod orders;
mod prose;
mod references;
mod remedy;
mod signatures;
mod symptom;
mod thin;
mod wording;

use std::sync::LazyLock;

use regex::Regex;

use super::change::Change;
use super::draft::PromptText;
use super::fair::Internals;
use super::history::{Commit, subject};
use super::source::tokens::Names;
use crate::model::pattern;
use cases::Cases;
use examples::{Examples, Request};
use giveaway::{Giveaways, Reader};
use interface::Interface;

/// With fewer words than this, a prompt also gives what the commit adds to the manual.
const SHORT_BELOW: usize = 15;
/// An account of this many words needs no example to be understood.
const DETAILED_FROM: usize = 60;

const MANUAL_LEAD: &str = "The manual will say:";

static FIX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(fix(es|ed|ing)?|bug(fix)?|regression|crash\w*)\b"));
/// A title that says by its type that users gain.
static TYPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:fix|feat)[:(!]"));
static MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(messages?|wording|reword\w*|repr)\b"));
static FEATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\W*(feat(ure)?|new|add(s|ed)?|implement\w*|support|introduce)\b")
});

#[derive(Clone, Debug)]
pub struct Prompt {
    /// As the author wrote it, so it is no part of the text.
    title: String,
    description: String,
    interface: Interface,
    behaviours: Vec<String>,
    examples: Examples,
    giveaways: Giveaways,
    new_tests: String,
    source: Source,
}

/// Where the prompt's statement of the task comes from.
#[derive(Clone, Debug, PartialEq)]
enum Source {
    Author,
    /// The model of this name.
    Model(String),
    /// The author told only the edit, so the examples stand alone.
    Examples,
    /// The author's account of an edit, for want of anything else.
    Remedy,
    /// The same, where the edit is the commit's whole purpose, as in a refactoring.
    Chore,
}

impl Prompt {
    /// `new_words` are the words of the fix and its tests that the parent does not contain.
    pub fn new(commit: &Commit, change: &Change, new_words: &Names, internals: &Internals) -> Self {
        let giveaways = Giveaways::of(change, internals);
        let points = behaviours::checked_by(change).into_iter();
        let points = points.filter(|point| !giveaways.tells_means(point));
        let points = points.map(|point| giveaways.strip(&point, Reader::User));
        let (title, new_tests) = (message::title(commit, change), change.added_tests());
        let written = message::passages(commit, change, &giveaways);
        let stated = headline::without_edits(&written, &title, &new_tests);
        let mut prompt = Self {
            description: stated.text,
            title,
            interface: Interface::of(change, new_words, internals),
            behaviours: points.filter(|point| !point.is_empty()).collect(),
            examples: Examples::default(),
            giveaways,
            new_tests,
            source: Source::Author,
        };
        if prompt.length() < SHORT_BELOW || prompt.is_thin() {
            let manual = message::manual(change, &prompt.giveaways);
            if thin::says_behaviour(&manual) {
                prompt.description += &format!("\n\n{MANUAL_LEAD}\n\n{manual}");
            }
        }

        let cases = Cases::of(change);
        let reports_fix = |text: &String| FIX.is_match(subject(text));
        let is_noted_fix = written.notes.iter().any(reports_fix);
        let is_fix =
            prompt.class() == "bug" || is_noted_fix || written.messages.iter().any(reports_fix);
        prompt.examples = prompt.examples_of(&cases, change, is_fix);

        let is_refactoring = !is_fix && prompt.class() == "change" && cases.only_follow_the_code();
        if is_refactoring
            || noise::is_upkeep(&prompt.title) && !is_noted_fix && !TYPED.is_match(&prompt.title)
        {
            prompt.source = Source::Chore;
        } else if stated.needs_edit {
            // The author told only the edit, so the symptom is all that there is to give.
            let symptom = Examples::of_every_case(&cases, change, &prompt.giveaways);
            if is_fix && symptom.has_inputs() {
                (prompt.source, prompt.examples) = (Source::Examples, symptom);
            } else {
                prompt.source = Source::Remedy;
            }
        }
        // If the user keeps such a task, the edit is all that there is to ask for.
        if matches!(prompt.source, Source::Chore | Source::Remedy) {
            prompt.description = written.joined();
        }
        prompt
    }

    fn examples_of(&self, cases: &Cases, change: &Change, is_fix: bool) -> Examples {
        let is_repair =
            is_fix || self.class() != "feature" && orders::reports_fault(&self.description);
        let request = Request {
            text: &self.text().text,
            points: &self.behaviours,
            is_new_behaviour: !is_repair || self.interface.is_new(),
            is_brief: self.length() < DETAILED_FROM,
        };
        Examples::choose(cases, &request, change, &self.giveaways)
    }

    /// In words, of the description and the documentation.
    fn length(&self) -> usize {
        let written = self.interface.documentation().chain([self.description()]);
        written.flat_map(str::split_whitespace).count()
    }

    /// Replaces the author's description with a model's, which is cleaned in the same way.
    pub fn restated(&self, model: &str, statement: &str, change: &Change) -> Self {
        Self {
            description: message::problem(statement, change, &self.giveaways),
            behaviours: Vec::new(),
            source: Source::Model(model.to_owned()),
            ..self.clone()
        }
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// The first line that the agent reads about the task.
    pub fn headline(&self) -> &str {
        // Such a description is kept only to be rewritten, and the task's id would outlive it.
        if matches!(self.source, Source::Chore | Source::Remedy) {
            return self.class();
        }
        let lines = self.description.lines().take_while(|line| *line != MANUAL_LEAD);
        let mut lines = lines.chain(self.behaviours.iter().map(String::as_str));
        lines.find(|line| !line.is_empty()).unwrap_or(self.class())
    }

    pub fn class(&self) -> &'static str {
        match self.title() {
            title if FIX.is_match(title) => "bug",
            title if FEATURE.is_match(title) => "feature",
            _ => "change",
        }
    }

    /// Whether no part of the prompt says what behaviour is wanted.
    pub fn is_thin(&self) -> bool {
        match self.source {
            Source::Author | Source::Model(_) => !self.says_behaviour(),
            Source::Examples => false,
            Source::Remedy | Source::Chore => true,
        }
    }

    fn says_behaviour(&self) -> bool {
        // With no description to build on, a test's topic is not enough.
        let counts = |point: &&String| !self.description.is_empty() || thin::states_outcome(point);
        let written = self.behaviours.iter().filter(counts).chain([&self.description]);
        let mut written = written.map(String::as_str).chain(self.interface.documentation());
        self.interface.has_wording() && MESSAGE.is_match(&self.description)
            || thin::gives_every_value(&self.description, &self.new_tests)
            || written.any(thin::says_behaviour)
    }

    pub fn is_chore(&self) -> bool {
        self.source == Source::Chore
    }

    /// What the tests expect, if that is more than a prompt can show.
    pub fn excess(&self) -> Option<String> {
        let texts = self.interface.excess_wording().map(|count| format!("{count} texts"));
        texts.or_else(|| Some(format!("{} lines of examples", self.examples.excess_lines()?)))
    }

    pub fn text(&self) -> PromptText {
        // Without its `fix:`, a title that names a fault would read as a request for that fault.
        let request = match self.class() {
            "bug" if !FIX.is_match(&self.description) => "Make this fix to the project:",
            _ => "Make this change to the project:",
        };
        let mut text = format!("{request}\n\n{}", self.description.trim()).trim().to_owned();
        if !self.behaviours.is_empty() {
            text += "\n\nThe tests check these points:\n";
            text.extend(self.behaviours.iter().map(|point| format!("\n- {point}")));
        }
        text += &self.interface.without_repeats_of(&text).to_string();
        text += &self.examples.to_string();
        let thin = self.is_thin().then(|| "thin: it may say too little to work from".to_owned());
        let author = match &self.source {
            Source::Model(model) => Some(format!("model-written, by {model}")),
            _ => None,
        };
        let note =
            author.into_iter().chain(thin).reduce(|first, second| format!("{first}; {second}"));
        PromptText { text, note }
    }
}

#[cfg(test)]
mod tests;

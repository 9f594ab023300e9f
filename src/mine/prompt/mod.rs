//! Writes a task's prompt: what the author said, and what the hidden tests need to be told.

mod behaviours;
mod giveaway;
mod interface;
mod message;
mod noise;
mod prose;
mod remedy;
mod signatures;
mod thin;
mod wording;

use std::sync::LazyLock;

use regex::Regex;

use super::change::Change;
use super::draft::PromptText;
use super::fair::Internals;
use super::history::Commit;
use super::source::tokens::Names;
use crate::model::pattern;
use giveaway::{Giveaways, Reader};
use interface::Interface;

/// With fewer words than this, a prompt also gives what the commit adds to the manual.
const SHORT_BELOW: usize = 15;

static FIX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(fix(es|ed)?|bug(fix)?|regression|crash\w*)\b"));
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
    giveaways: Giveaways,
    new_tests: String,
    /// The model that wrote the description, if the commit's author did not.
    written_by: Option<String>,
}

impl Prompt {
    /// `new_words` are the words of the fix and its tests that the parent does not contain.
    pub fn new(commit: &Commit, change: &Change, new_words: &Names, internals: &Internals) -> Self {
        let giveaways = Giveaways::of(change, internals);
        let points = behaviours::checked_by(change).into_iter();
        let points = points.map(|point| giveaways.strip(&point, Reader::User));
        let mut prompt = Self {
            title: message::title(commit, change),
            description: message::passages(commit, change, &giveaways).join("\n\n"),
            interface: Interface::of(change, new_words, internals),
            behaviours: points.filter(|point| !point.is_empty()).collect(),
            giveaways,
            new_tests: change.added_tests(),
            written_by: None,
        };
        let written = prompt.interface.documentation().chain([prompt.description()]);
        if written.flat_map(str::split_whitespace).count() < SHORT_BELOW || prompt.is_thin() {
            let manual = message::manual(change, &prompt.giveaways);
            if thin::says_behaviour(&manual) {
                prompt.description += &format!("\n\nThe manual will say:\n\n{manual}");
            }
        }
        prompt
    }

    /// Replaces the author's description with a model's, which is cleaned in the same way.
    pub fn restated(&self, model: &str, statement: &str, change: &Change) -> Self {
        Self {
            description: message::problem(statement, change, &self.giveaways),
            behaviours: Vec::new(),
            written_by: Some(model.to_owned()),
            ..self.clone()
        }
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn title(&self) -> &str {
        &self.title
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
        let written = self.behaviours.iter().chain([&self.description]).map(String::as_str);
        let is_rewording = self.interface.has_wording() && MESSAGE.is_match(&self.description);
        !is_rewording
            && !thin::gives_every_value(&self.description, &self.new_tests)
            && !written.chain(self.interface.documentation()).any(thin::says_behaviour)
    }

    pub fn excess_wording(&self) -> Option<usize> {
        self.interface.excess_wording()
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
        let thin = self.is_thin().then(|| "thin: it may say too little to work from".to_owned());
        let author = self.written_by.as_ref().map(|model| format!("model-written, by {model}"));
        let note =
            author.into_iter().chain(thin).reduce(|first, second| format!("{first}; {second}"));
        PromptText { text, note }
    }
}

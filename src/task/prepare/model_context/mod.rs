//! What an arm offers the model, and the text by which the gateway can tell that it arrived.

mod excerpts;
mod instructions;
mod skills;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::context::ContextLabel;
use crate::model::{Digest, RelPath, Result};
pub(super) use survey::ArmOnTask;
use survey::Survey;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ModelContext {
    pub items: BTreeMap<ContextLabel, ContextItem>,
    /// For each skill, lines of its body, which reach the model only when it is used.
    pub skill_bodies: BTreeMap<String, Vec<String>>,
    /// The folder of each skill whose front matter gives it another name, by that name.
    pub skill_aliases: BTreeMap<String, String>,
    /// The real files and folders that hold the items.
    pub places: BTreeSet<RelPath>,
    /// Those of the arm's own files that only another agent reads.
    pub unread: BTreeSet<RelPath>,
    /// Until `contrast` has made the items of it.
    #[serde(skip)]
    survey: Survey,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContextItem {
    pub kind: ContextKind,
    pub digest: Digest,
    /// Any of these in a request shows that it arrived.
    pub needles: Vec<String>,
    /// Whether another arm lacks it or has it otherwise.
    pub differs: bool,
    /// Whether every arm has each of this arm's copies of a skill. Another arm may have more.
    pub is_unchanged: bool,
    /// The changed copy of a skill, if that lies where the agent does not look.
    pub misplaced: Option<RelPath>,
    /// Whether it is known without a request that it cannot arrive.
    pub is_out_of_reach: bool,
    pub due: Due,
}

/// When an item should reach the model. Only a real model's choices show what comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Due {
    AtTheStart,
    /// The agent may come to it in the course of its work.
    Later,
    /// The agent is not known to load it, and nothing leads the agent there.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextKind {
    /// An agent reads some of these files and not others, so one that arrives is enough.
    Instructions,
    /// A skill or a tool that is meant for this agent.
    Needed,
    /// It may be meant for another agent, so it matters only as the whole of a change.
    Stray,
    /// A skill that the agent loads once it has a use for it.
    OnDemand,
}

/// Where any of the agents looks for instructions and skills, at the top of a workspace.
pub(super) fn top_paths() -> impl Iterator<Item = RelPath> {
    instructions::NAMES.iter().chain(skills::FOLDERS.iter()).copied().map(RelPath::literal)
}

impl ContextItem {
    fn new(kind: ContextKind, digest: Digest, needles: Vec<String>) -> Self {
        Self {
            kind,
            digest,
            needles,
            differs: false,
            is_unchanged: false,
            misplaced: None,
            is_out_of_reach: false,
            due: Due::Later,
        }
    }
}

impl ModelContext {
    pub(super) fn read(start: &ArmOnTask) -> Result<Self> {
        let survey = Survey::of(start)?;
        let mut context = Self { places: survey.places(), ..Self::default() };
        context.unread = survey.unread(start, &context.places);
        for (name, digest) in &survey.servers {
            let needles = excerpts::of_server(name).map(|name| format!("mcp__{name}__")).collect();
            let server = ContextItem::new(ContextKind::Stray, *digest, needles);
            context.items.insert(ContextLabel::Server(name.clone()), server);
        }
        Ok(Self { survey, ..context })
    }

    /// The name of the folder of the skill that is called `name`. An unknown name stays as it is.
    pub fn skill_folder<'a>(&'a self, name: &'a str) -> &'a str {
        let folders = self.skill_bodies.keys().map(|folder| (folder, folder));
        let mut known = folders.chain(&self.skill_aliases);
        known.find(|(known, _)| known.eq_ignore_ascii_case(name)).map_or(name, |(_, it)| it)
    }

    /// A tool's own name may be any word, so it is looked for as the agents join it to its server's.
    pub fn add_tool(&mut self, server: &str, tool: &str) {
        let forms = |server| {
            [format!("mcp__{server}"), format!("{server}_{tool}"), format!("mcp_{server}_")]
        };
        let needles = excerpts::of_server(server).flat_map(forms).collect();
        let item = ContextItem::new(ContextKind::Needed, Digest::of(tool), needles);
        self.items.insert(ContextLabel::Tool(format!("{server}/{tool}")), item);
    }

    /// Marks what the arms of one task do not share, and chooses the text that shows each change.
    pub fn contrast(contexts: &mut [&mut ModelContext]) {
        let surveys: Vec<Survey> =
            contexts.iter_mut().map(|context| std::mem::take(&mut context.survey)).collect();
        for (context, survey) in contexts.iter_mut().zip(&surveys) {
            context.items.extend(instructions::items(survey, &surveys));
            context.items.extend(skills::items(survey, &surveys));
            context.skill_bodies = skills::bodies(survey);
            context.skill_aliases = skills::aliases(survey);
        }
        let digests = |context: &&mut ModelContext| -> BTreeMap<ContextLabel, Digest> {
            context.items.iter().map(|(label, item)| (label.clone(), item.digest)).collect()
        };
        let all: Vec<_> = contexts.iter().map(digests).collect();
        for (label, item) in contexts.iter_mut().flat_map(|context| &mut context.items) {
            item.differs = all.iter().any(|other| other.get(label) != Some(&item.digest));
        }
    }
}

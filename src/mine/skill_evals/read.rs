//! Reads the entries of one file after another, and makes a task of each.
//!
//! An entry may say what a good result is, whether a skill should fire, or both. Those two go into
//! different suites, because a skill cannot fire in the arm that lacks it.

use std::path::Path;

use serde_json::Value;

use super::draft::{Draft, Drafts};
use super::expectation::Expectation;
use super::fields::{self, Fields};
use super::find::{Collection, Skill};
use super::inputs::{Origin, Request};
use super::notes::Notes;
use crate::model::text::{self, counted};
use crate::model::{Error, Result, codes};
use crate::suite::CheckKind;
use crate::task::inputs::evals::MAX_EVALS_BYTES;

const LISTS: [&str; 8] =
    ["evals", "queries", "cases", "test_cases", "tests", "eval_set", "trigger_evals", "triggers"];
const PROMPT: [&str; 5] = ["prompt", "query", "question", "task", "input"];
const EXPECTATIONS: [&str; 3] = ["expectations", "assertions", "expected_behavior"];
const DESCRIBED: &str = "The work fits this description of a good result:";
const SOME_WORK: &str = "The work carries out the request, or answers it.";

pub struct Reader<'a> {
    collection: &'a Collection,
    evals: Drafts,
    triggers: Drafts,
    notes: Notes,
}

/// One eval or query, and what its file says about all of them.
struct Entry<'a> {
    value: &'a Value,
    should_fire: Option<bool>,
}

impl<'a> Reader<'a> {
    pub fn new(collection: &'a Collection, notes: Notes) -> Self {
        Self { collection, evals: Drafts::default(), triggers: Drafts::default(), notes }
    }

    pub fn read(&mut self, source: &Path) -> Result<()> {
        let (file, root) = (self.collection.shown(source), parse(source)?);
        let (named, entries) = self.entries(&root);
        if entries.is_empty() {
            self.notes.left_out(&file, "it has no list of evals or queries");
        }
        let skill = self.collection.owner(source, named.as_deref());
        let origin = Origin { collection: self.collection, source, skill };
        for (entry, number) in entries.iter().zip(1..) {
            let id = fields::text(&entry.value["id"]);
            let place = match &id {
                Some(id) => format!("{file}, id {id}"),
                None => format!("{file}, entry {number}"),
            };
            let id = id.unwrap_or_else(|| format!("{number}"));
            if let Err(why) = self.add(entry, &id, &place, origin) {
                self.notes.left_out(&place, why);
            }
        }
        Ok(())
    }

    /// The evals, the triggers and the notes.
    pub fn finish(mut self) -> (Vec<Draft>, Vec<Draft>, Notes) {
        for skill in self.collection.skills.iter().filter(|skill| skill.is_unlisted) {
            let why = "`disable-model-invocation` is set, so it fires only if a prompt calls it";
            self.notes.doubt(&format!("the skill {}", skill.name), why);
        }
        (self.evals.into_vec(), self.triggers.into_vec(), self.notes)
    }

    /// The skill that the file names, and its entries.
    fn entries<'v>(&mut self, root: &'v Value) -> (Option<String>, Vec<Entry<'v>>) {
        let entry = |should_fire| move |value| Entry { value, should_fire };
        let mut top = match root {
            Value::Object(object) => Fields::of(object),
            other => {
                return (None, other.as_array().into_iter().flatten().map(entry(None)).collect());
            }
        };
        let named = top.text(&["skill_name", "skill"]);
        if top.has(&PROMPT) && !top.has(&LISTS) {
            return (named, vec![entry(None)(root)]);
        }
        let mut entries = Vec::new();
        let sides = [("should_trigger", Some(true)), ("should_not_trigger", Some(false))];
        for (key, should_fire) in LISTS.map(|key| (key, None)).into_iter().chain(sides) {
            let list = top.take(&[key], Value::as_array);
            entries.extend(list.into_iter().flatten().map(entry(should_fire)));
        }
        if !entries.is_empty() {
            self.notes.unread(top.unread().filter(|key| *key != "$schema"));
        }
        (named, entries)
    }

    /// The error says why the whole entry is left out.
    fn add(&mut self, entry: &Entry, id: &str, place: &str, origin: Origin) -> Result<(), String> {
        let no_keys = serde_json::Map::new();
        let mut fields = Fields::of(entry.value.as_object().unwrap_or(&no_keys));
        let prompt = fields.text(&PROMPT).or_else(|| fields::text(entry.value));
        let prompt = prompt.ok_or("it has no `prompt`")?;
        let named = fields.take(&["skill_name", "skill"], |it| self.collection.skill(it.as_str()?));
        let origin = Origin { skill: named.or(origin.skill), ..origin };
        let on_drop = |why| self.notes.left_out(place, why);
        let request = Request::new(prompt, &fields.items(&["files"]), origin, on_drop)?;
        fields.text(&["id"]);
        let (name, class) = (fields.text(&["name", "eval_name"]), fields.text(&["category"]));
        let described = fields.text(&["expected_output", "ground_truth"]);
        let stated = fields.items(&EXPECTATIONS);
        let fires = self.firing(&mut fields, entry.should_fire, origin.skill, place);
        self.notes.unread(fields.unread());

        let is_eval = described.is_some() || !stated.is_empty();
        let several = self.collection.skills.len() > 1;
        let prefix = origin.skill.filter(|_| several).map(|skill| skill.name.clone());
        let draft = Draft {
            id: String::new(),
            origin: place.to_owned(),
            class: prefix.clone().or(class),
            request,
            remark: None,
            expect: Vec::new(),
        };
        let prefix = prefix.unwrap_or_default();
        match fires {
            Ok(expect) if !expect.is_empty() => {
                self.add_trigger(Draft { expect, ..draft.clone() }, &prefix);
            }
            Ok(_) if !is_eval => {
                return Err(
                    "it has no `expectations`, `expected_output` or `should_trigger`".into()
                );
            }
            Ok(_) => {}
            Err(why) => self.notes.left_out(place, why),
        }
        if is_eval {
            let skill = origin.skill.ok_or("no `skill_name` says which of the skills it tests")?;
            let draft = self.graded(draft, &stated, described)?;
            let numbered = format!("eval-{id}");
            let own_id = Some(id).filter(|id| id.contains(char::is_alphabetic));
            let words = name.as_deref().into_iter().chain(own_id).chain([&*numbered]);
            match self.evals.add(draft, &prefix, words) {
                Ok(added) => doubt_eval(added, skill, &mut self.notes),
                Err(first) => self.notes.left_out(place, format!("it repeats {first}")),
            }
        }
        Ok(())
    }

    fn add_trigger(&mut self, draft: Draft, prefix: &str) {
        let fires = draft.expect.iter().any(|it| matches!(it.kind, CheckKind::Skill(_)));
        let opening = Vec::from_iter(draft.request.prompt.split_whitespace().take(5)).join(" ");
        let prefix = format!("{prefix} {}", if fires { "fire" } else { "quiet" });
        let place = draft.origin.clone();
        if let Some(other) = self.triggers.contradicted_by(&draft) {
            self.notes.doubt(&place, format!("{other} expects the opposite of the same query"));
        }
        if let Err(first) = self.triggers.add(draft, &prefix, [&*opening, "query"]) {
            self.notes.left_out(&place, format!("the query repeats {first}"));
        }
    }

    /// The `skill` and `no_skill` checks that an entry asks for.
    fn firing(
        &mut self,
        fields: &mut Fields,
        should_fire: Option<bool>,
        own: Option<&Skill>,
        place: &str,
    ) -> Result<Vec<Expectation>, String> {
        let refused = fields.take(&["should_not_trigger"], fields::flag).map(|it| !it);
        let said = fields.take(&["should_trigger"], fields::flag).or(refused).or(should_fire);
        let none_expected = fields.take(&["expected_skill"], Value::as_null).map(|()| false);
        let wanted = fields.items(&["should_trigger", "expected_skill"]);
        let unwanted = fields.items(&["should_not_trigger"]);

        let mut checks = Vec::new();
        if let Some(fires) = said.or(none_expected) {
            let own = own.ok_or("no `skill_name` says which of the skills the query is about")?;
            checks.push((&own.name, fires));
        }
        let named = wanted.iter().map(|it| (it, true)).chain(unwanted.iter().map(|it| (it, false)));
        for (name, fires) in named {
            match name.as_str().and_then(|name| self.collection.skill(name)) {
                Some(skill) if checks.iter().any(|(known, _)| **known == skill.name) => {}
                Some(skill) => checks.push((&skill.name, fires)),
                None if fires && said.is_none() => {
                    return Err(format!(
                        "the query should fire {name}, which is no imported skill"
                    ));
                }
                None => self.notes.left_out(place, format!("{name} is no imported skill")),
            }
        }
        let check = |(name, fires): (&String, bool)| {
            let kind = if fires { CheckKind::Skill } else { CheckKind::NoSkill };
            Expectation::of(kind(name.clone()))
        };
        Ok(checks.into_iter().map(check).collect())
    }

    /// skill-creator grades the expectations, and only shows the expected output to a person.
    fn graded(
        &mut self,
        mut draft: Draft,
        stated: &[&Value],
        described: Option<String>,
    ) -> Result<Draft, String> {
        for value in stated {
            match Expectation::read(value, &mut self.notes) {
                Ok(again) if draft.expect.iter().any(|it| it.kind == again.kind) => {}
                Ok(mut new) => {
                    new.name.take_if(|name| {
                        draft.expect.iter().any(|it| it.name.as_ref() == Some(name))
                    });
                    draft.expect.push(new);
                }
                Err(why) => self.notes.left_out(&draft.origin, why),
            }
        }
        if draft.expect.is_empty() {
            let described = described.ok_or("none of its expectations could be carried over")?;
            draft
                .expect
                .push(Expectation::of(CheckKind::Judge(format!("{DESCRIBED} {described}"))));
            return Ok(draft);
        }
        if draft.expect.iter().all(Expectation::may_only_forbid) {
            let remark = Some("Added, so that an agent that does nothing fails".to_owned());
            let some_work = Expectation::of(CheckKind::Judge(SOME_WORK.into()));
            draft.expect.push(Expectation { remark, ..some_work });
        }
        Ok(Draft {
            remark: described.map(|it| format!("Expected output, not graded: {it}")),
            ..draft
        })
    }
}

fn doubt_eval(draft: &Draft, skill: &Skill, notes: &mut Notes) {
    let task = format!("task {}", draft.id);
    if let Some(why) = draft.request.bias(skill) {
        notes.doubt(&task, why);
    }
    let about_steps = draft.expect.iter().filter(|it| it.is_about_steps()).count();
    if about_steps > 0 {
        let count = counted(about_steps, "expectation");
        notes.doubt(&task, format!("{count} may be about steps, which the judge does not see"));
    }
}

/// A file with one value on each line is read as a list.
fn parse(source: &Path) -> Result<Value> {
    let json = text::read(source, MAX_EVALS_BYTES)?;
    let values = serde_json::Deserializer::from_str(&json).into_iter();
    let mut values: Vec<Value> = values.collect::<Result<_, _>>().map_err(|fault| {
        let message = format!("{} is not valid JSON: {fault}", source.display());
        Error::new(&codes::NOTHING_IMPORTED, message)
            .hint("correct that place. JSON allows no comment, and no comma after a last item")
    })?;
    Ok(if values.len() == 1 { values.remove(0) } else { Value::Array(values) })
}

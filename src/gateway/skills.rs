//! Tells a skill that the model chose from one that was only put before it, and finds when the
//! question of a trigger task is settled.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Probe;
use super::dialect::{Call, Request};
use crate::model::context::{SKILL_TOOLS, Sighting, bare_name};

const SKILL_FILE: &str = "SKILL.md";
/// What Claude Code and Codex put before a skill that they load without a tool call.
const LOADER_MARKS: [&str; 2] = ["Base directory for this skill: ", "<skill>\n<name>"];

/// When an agent has shown all that a trigger task asks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settling {
    /// Once the model has chosen each of these skills, nothing can change the result.
    pub skills: BTreeSet<String>,
    /// A skill that is not chosen in this many turns of tool calls has not fired.
    pub turns: u32,
}

/// What one session's requests have shown of its skills.
#[derive(Default)]
pub struct SkillWatch {
    pub until: Option<Settling>,
    /// The skills whose bodies the model asked for.
    chosen: BTreeSet<String>,
    /// The skills whose bodies came unasked, as from a hook or in the output of a search.
    given: BTreeSet<String>,
    has_sent_a_request: bool,
    has_offered_tools: bool,
    is_settled: bool,
}

impl SkillWatch {
    /// Looks for the skills' bodies in `request`. Returns whether the question is now settled, so
    /// that the request need not be sent.
    pub fn read(&mut self, request: &Request, probes: &[Probe]) -> bool {
        if self.is_settled {
            return true;
        }
        let bodies = probes.iter().filter_map(|probe| match &probe.label {
            Sighting::SkillUsed(name) if !self.chosen.contains(name) => {
                request.mentions(&probe.needle).then_some(name)
            }
            _ => None,
        });
        let bodies = BTreeSet::from_iter(bodies);
        let is_later = std::mem::replace(&mut self.has_sent_a_request, true);
        self.has_offered_tools |= request.offers_tools();
        if bodies.is_empty() && self.until.is_none() {
            return false;
        }

        let rounds = request.rounds_of_calls();
        let brings_a_skill = match rounds.last() {
            // The call may have a wildcard, or a name that is not the folder's.
            Some(calls) => calls.iter().any(|call| loads_a_skill(call) && !is_exact(call, &bodies)),
            // A subagent may start with a skill. An agent without tools may ask for one in any way.
            None if self.has_offered_tools => {
                is_later && LOADER_MARKS.iter().any(|mark| request.mentions(mark))
            }
            None => is_later,
        };
        for &name in &bodies {
            let is_named = rounds.iter().flatten().any(|call| asks_for(call, name));
            let is_chosen = is_named || brings_a_skill && !self.given.contains(name);
            if is_chosen { &mut self.chosen } else { &mut self.given }.insert(name.clone());
        }
        self.is_settled = self.until.as_ref().is_some_and(|until| {
            rounds.len() >= until.turns as usize || until.skills.is_subset(&self.chosen)
        });
        self.is_settled
    }

    pub fn sightings(&self) -> impl Iterator<Item = Sighting> {
        let chosen = self.chosen.iter().cloned().map(Sighting::SkillUsed);
        chosen.chain(self.given.iter().cloned().map(Sighting::SkillGiven))
    }
}

fn loads_a_skill(call: &Call) -> bool {
    SKILL_TOOLS.contains(&call.tool) || call.input.contains(SKILL_FILE)
}

/// Whether the call names one of the skills that arrived, and so does not account for the others.
fn is_exact(call: &Call, arrived: &BTreeSet<&String>) -> bool {
    arrived.iter().any(|name| asks_for(call, name))
}

fn asks_for(call: &Call, skill: &str) -> bool {
    if SKILL_TOOLS.contains(&call.tool) {
        let input: Value = serde_json::from_str(&call.input).unwrap_or_default();
        let name = input["skill"].as_str().or(input["name"].as_str());
        return name.is_some_and(|name| bare_name(name.trim_start_matches('/')) == skill);
    }
    let words = call.input.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c));
    let mut folders = words.filter_map(|word| word.strip_suffix(SKILL_FILE)?.strip_suffix('/'));
    folders.any(|folder| folder.rsplit('/').next() == Some(skill))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::dialect::Dialect;

    /// A conversation of these calls and results. Each skill's body is its name in capitals.
    fn request(system: &str, rounds: &[(&str, Value, &str)]) -> Request {
        let messages = rounds.iter().flat_map(|(name, input, result)| {
            let call = json!({"type": "tool_use", "name": name, "input": input});
            [json!({"role": "assistant", "content": [call]}), json!({"content": result})]
        });
        let body = json!({"system": system, "tools": [{}], "messages": Vec::from_iter(messages)});
        Request { dialect: Dialect::Anthropic, model: String::new(), streams: false, body }
    }

    /// The skills that were chosen, and the number of requests that were sent.
    fn watch(system: &str, rounds: &[(&str, Value, &str)]) -> (String, usize) {
        let probes = ["pdf", "docx"].map(|name| Probe {
            label: Sighting::SkillUsed(name.into()),
            needle: name.to_uppercase(),
        });
        let until = Some(Settling { skills: ["pdf".into()].into(), turns: 3 });
        let mut watch = SkillWatch { until, ..SkillWatch::default() };
        let sent = (0..=rounds.len())
            .take_while(|&count| !watch.read(&request(system, &rounds[..count]), &probes))
            .count();
        (Vec::from_iter(watch.chosen).join(" "), sent)
    }

    #[test]
    fn only_a_skill_that_the_model_asked_for_settles_the_question() {
        let run = |command: &str, result| ("Bash", json!({"command": command}), result);
        let load = |name: &str, result| ("Skill", json!({"skill": name}), result);
        let idle = || run("ls", "");
        for (system, rounds, chosen, sent) in [
            ("", vec![load("kit:pdf", "PDF"), idle()], "pdf", 1),
            ("", vec![idle(), run("sed -n 1,99p skills/pdf/SKILL.md", "PDF")], "pdf", 2),
            ("", vec![run("cat skills/*/SKILL.md", "PDF DOCX")], "docx pdf", 1),
            ("", vec![load("its-other-name", "PDF")], "pdf", 1),
            ("", vec![load("docx", "DOCX"), idle(), idle(), load("pdf", "PDF")], "docx", 3),
            ("", vec![load("pdf", "no such skill")], "", 2),
            // A hook gives the body: at the start, after a command, or along with another skill.
            ("PDF", vec![idle(), load("docx", "DOCX")], "docx", 3),
            ("", vec![run("pdftotext a.pdf", "PDF"), idle()], "", 3),
            ("", vec![load("docx", "DOCX PDF")], "docx", 2),
            ("PDF", vec![idle(), load("pdf", "")], "pdf", 2),
        ] {
            let seen = watch(system, &rounds);
            assert_eq!(seen, (chosen.to_owned(), sent), "{system:?}, then {rounds:?}");
        }
    }
}

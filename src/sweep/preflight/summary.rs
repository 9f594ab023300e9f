//! What preflight found of a whole sweep: the refusals, the warnings and the figures.

use std::collections::BTreeSet;

use serde::Serialize;

use super::checkup::Checkup;
use super::finding::{Finding, Subject, Weight};
use super::first_request::{Difference, FirstRequest};
use crate::model::format::SCHEMA_VERSION;
use crate::model::{Error, Name, Result, codes};
use crate::suite::Part;
use crate::sweep::delivery::Delivery;
use crate::sweep::prepared::PreparedSweep;

#[derive(Serialize)]
pub struct Preflight {
    schema_version: u32,
    /// Whether `run` would go on.
    pub ok: bool,
    pub arms: Vec<ArmSummary>,
    /// The line of the suite that removes the parts that are dead in every arm.
    pub leave_out: Option<String>,
    /// How many of `arms` in a row are compared with one another.
    #[serde(skip)]
    group_size: usize,
}

#[derive(Serialize)]
pub struct ArmSummary {
    pub arm: Name,
    pub agent: &'static str,
    pub agent_version: Option<String>,
    /// The tasks on which the agent was started. None for a `{command}` agent.
    pub tasks: Vec<Name>,
    pub dead: Vec<DeadPart>,
    pub warnings: Vec<String>,
    pub first_request: Option<FirstRequest>,
    pub difference: Option<Difference>,
}

#[derive(Serialize)]
pub struct DeadPart {
    /// As `leave_out` names it, or else `agent`, `model` or `change`.
    pub part: String,
    pub problem: String,
    pub hint: Option<String>,
    pub in_every_arm: bool,
    /// It is an overlay's change, rather than the suite, that is at fault.
    #[serde(skip)]
    is_the_change: bool,
}

impl Preflight {
    /// `checkups` has a list for each of the sweep's arms.
    pub(super) fn of(
        sweep: &PreparedSweep,
        delivery: &Delivery,
        checkups: &[Vec<Checkup>],
    ) -> Self {
        let findings = Vec::from_iter(checkups.iter().map(|all| over_the_tasks(all)));
        let group_size = sweep.inputs.group_size();
        // Among the arms that the arm at this place is compared with.
        let is_everywhere = |subject: &Subject, at: usize| {
            let is_it = |it: &Finding| it.subject == *subject && it.weight != Weight::Doubt;
            findings[at - at % group_size..][..group_size].iter().all(|arm| arm.iter().any(is_it))
        };
        let (undelivered, mut arms) = (delivery.after_rehearsals(), Vec::new());
        let mut left_out = BTreeSet::new();
        for (at, arm) in sweep.arms.iter().enumerate() {
            let (mut dead, mut warnings) = (Vec::new(), Vec::new());
            for Finding { subject, weight, problem, fix } in findings[at].iter().cloned() {
                let in_every_arm = is_everywhere(&subject, at);
                if weight == Weight::Doubt || weight == Weight::DeadIfInEveryArm && !in_every_arm {
                    warnings.push(problem);
                    continue;
                }
                let (part, is_the_change) = (subject.to_string(), !arm.inputs.overlay.is_empty());
                dead.push(DeadPart { part, problem, hint: fix, in_every_arm, is_the_change });
                if let (Subject::Part(part), true) = (subject, in_every_arm) {
                    left_out.insert(part);
                }
            }
            let own = undelivered.iter().filter(|(name, _)| *name == arm.name());
            dead.extend(own.map(|(name, Error { message, hint, .. })| DeadPart {
                part: "change".into(),
                problem: message.strip_prefix(&format!("arm {name}: ")).unwrap_or(message).into(),
                hint: hint.clone(),
                in_every_arm: false,
                is_the_change: true,
            }));

            let first = |at: usize| checkups[at].first().and_then(|it| it.first.as_ref());
            let incumbent = delivery.incumbent_of(arm.name()).and_then(|name| {
                Some((name, first(sweep.arms.iter().position(|it| it.name() == name)?)?))
            });
            let both = first(at).zip(incumbent).filter(|(new, (_, old))| new.task == old.task);
            arms.push(ArmSummary {
                arm: arm.name().clone(),
                agent: arm.agent.name(),
                agent_version: arm.agent_version.clone(),
                tasks: checkups[at].iter().map(|checkup| checkup.task.clone()).collect(),
                dead,
                warnings,
                first_request: first(at).cloned(),
                difference: both.map(|(new, (name, old))| new.since(name, old)),
            });
        }
        let leave_out = (!left_out.is_empty()).then(|| leave_out_line(sweep, left_out));
        let ok = arms.iter().all(|arm| arm.dead.is_empty());
        Self { schema_version: SCHEMA_VERSION, ok, arms, leave_out, group_size }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.arms
            .iter()
            .flat_map(|it| it.warnings.iter().map(|text| format!("arm {}: {text}", it.arm)))
    }

    /// Fails with every dead part. A part that is dead in every arm is told once, and first.
    pub fn refusal(&self) -> Result<()> {
        Error::all(self.arms.chunks(self.group_size).flat_map(|it| self.errors_of(it)).collect())
    }

    fn errors_of(&self, arms: &[ArmSummary]) -> Vec<Error> {
        let error = |place: String, dead: &DeadPart| {
            let code = match dead.is_the_change {
                true => &codes::CHANGE_NOT_DELIVERED,
                false if dead.part.starts_with("mcp:") => &codes::MCP_SERVER_FAILED,
                false => &codes::PREFLIGHT_FAILED,
            };
            Error { hint: dead.hint.clone(), ..Error::new(code, &dead.problem).within(place) }
        };
        let place = match arms {
            [only] => format!("arm {}", only.arm),
            [old, new] if self.arms.len() > 2 => format!("arms {} and {}", old.arm, new.arm),
            _ => "every arm".into(),
        };
        let shared = Vec::from_iter(arms[0].dead.iter().filter(|dead| dead.in_every_arm));
        let mut errors = Vec::from_iter(shared.iter().map(|dead| error(place.clone(), dead)));
        if let Some((last, line)) = errors.last_mut().zip(self.leave_out.as_ref()) {
            let own = last.hint.take().map(|hint| hint + ". Or, ").unwrap_or_default();
            last.hint = Some(format!(
                "{own}to run without what is dead, put this line at the top of the suite:\n    {line}"
            ));
        }
        for arm in arms {
            // Two arms may fail in the same part for different reasons.
            let own =
                arm.dead.iter().filter(|it| shared.iter().all(|told| told.problem != it.problem));
            errors.extend(own.map(|dead| error(format!("arm {}", arm.arm), dead)));
        }
        errors
    }
}

/// One arm's findings. A part that works on another task is still on trial there.
fn over_the_tasks(checkups: &[Checkup]) -> Vec<Finding> {
    let mut findings = Vec::<Finding>::new();
    for checkup in checkups {
        for mut finding in checkup.findings.iter().cloned() {
            let works = |other: &Checkup| {
                let is_it =
                    |it: &Finding| it.subject == finding.subject && it.weight != Weight::Doubt;
                other.first.is_some()
                    && other.subjects.contains(&finding.subject)
                    && !other.findings.iter().any(is_it)
            };
            if finding.weight != Weight::Doubt && checkups.iter().any(works) {
                finding.problem = format!("on task {}, {}", checkup.task, finding.problem);
                finding.weight = Weight::Doubt;
            }
            let is_told =
                |it: &Finding| (&it.subject, it.weight) == (&finding.subject, finding.weight);
            if !findings.iter().any(is_told) {
                findings.push(finding);
            }
        }
    }
    findings
}

/// The line keeps what every arm leaves out already, so that it can replace the suite's own.
fn leave_out_line(sweep: &PreparedSweep, mut parts: BTreeSet<Part>) -> String {
    let lists = Vec::from_iter(sweep.arms.iter().map(|arm| &arm.inputs.definition.leave_out));
    parts.extend(lists[0].iter().filter(|it| lists.iter().all(|list| list.contains(it))).cloned());
    let quoted = parts.iter().map(|part| serde_json::json!(part).to_string());
    format!("leave_out: [{}]", Vec::from_iter(quoted).join(", "))
}

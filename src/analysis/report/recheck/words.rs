//! The first screen of a recheck's report, in words.

use super::{ThenAndNow, date};
use crate::analysis::recheck::{CatchUp, Overlap, PairStanding, Standing};
use crate::analysis::report::answer::Fact;
use crate::analysis::report::numbers::percent;
use crate::analysis::verdict::{Finding, Verdict, in_brackets, signed};
use crate::model::recheck::{Effect, Measure};
use crate::model::rule::{Metric, Policy};
use crate::model::text::counted;

impl Standing {
    /// The start of a sentence.
    fn in_words(self) -> &'static str {
        match self {
            Self::Gone => "The gain is gone",
            Self::NoLongerPasses => "The change no longer passes",
            Self::TooDear => "The gain now costs too much",
            Self::OldTasksOnly => "The gain holds only on the old tasks",
            Self::CannotTell => "Cannot tell whether the result still holds",
            Self::Holds => "The gain still holds",
            Self::Passes => "The change passes",
            Self::New => "A gain is shown for the first time",
            Self::NeverShown => "The change did not win then, and does not now",
        }
    }
}

impl ThenAndNow {
    /// `None` if the sweep's ordinary headline says it all.
    pub fn headline(&self, verdicts: &[Verdict]) -> Option<String> {
        let pairs = self.at_stake();
        let verdict =
            |pair: &PairStanding| verdicts.iter().find(|it| it.candidate.arm == pair.candidate);
        let notes = notes(verdict(pairs.first()?)?);
        if let [pair] = pairs[..] {
            return Some(format!("{}{notes}: {}.", opening(pair), reason(pair, verdict(pair)?)));
        }
        let all_solve = pairs.iter().all(|pair| pair.catch_up.is_some_and(|it| it.solves_all));
        let mut groups = Vec::<(&str, String)>::new();
        for pair in pairs {
            let name = verdict(pair)?.pair.as_deref().unwrap_or(&pair.candidate);
            match groups.iter_mut().find(|(words, _)| *words == opening(pair)) {
                Some((_, names)) => names.extend([" and ", name]),
                None => groups.push((opening(pair), name.to_owned())),
            }
        }
        if let [(opening, names)] = &groups[..] {
            let why = if all_solve { ": each now solves the tasks without the change" } else { "" };
            return Some(format!("{opening}, for {names}{notes}{why}."));
        }
        let clauses = groups.iter().map(|(opening, names)| {
            format!(
                "for {names}, {}",
                opening.replacen("Cannot", "wfbench cannot", 1).to_lowercase()
            )
        });
        Some(format!("The results differ{notes}: {}.", Vec::from_iter(clauses).join("; ")))
    }

    /// For a sweep of one arm, which has no verdict.
    pub fn lone_arm(&self) -> Option<String> {
        let same = self.comparison.figures.iter().find(|it| it.ran == Overlap::BothTimes)?;
        let [arm] = &same.arms[..] else { return None };
        let [then, now] = [arm.then?, arm.now?].map(|it| percent(it.solve_rate));
        let tasks = counted(same.tasks, "task");
        Some(format!("{} solved {then} then and {now} now, on the same {tasks}.", arm.arm))
    }

    pub fn facts(&self) -> Vec<Fact> {
        let pairs = self.at_stake().into_iter();
        let caught_up = pairs.filter_map(|pair| Some(without_the_change(pair, pair.catch_up?)));
        [self.since_then()].into_iter().chain(caught_up).collect()
    }

    fn since_then(&self) -> Fact {
        let changed = Vec::from_iter(self.conditions.iter().filter(|it| it.changed));
        let names = Vec::from_iter(changed.iter().map(|it| it.what));
        let brief = match &names[..] {
            [] => "No change is on record".to_owned(),
            [only] => format!("The {only} changed"),
            [first @ .., last] => format!("The {} and {last} changed", first.join(", ")),
        };
        let mut detail = format!(
            "Each arm has the files that it had on {}, and no old cell is reused.",
            date(self.earlier_created_at)
        );
        let leading = changed.iter().filter(|it| ["agent", "model"].contains(&it.what));
        detail.extend(
            leading.map(|it| format!(" The {} was {}, and is {}.", it.what, it.then, it.now)),
        );
        Fact { label: "Since then", brief, detail }
    }
}

fn opening(pair: &PairStanding) -> &'static str {
    match (pair.standing, pair.claim().map(|claim| claim.finding)) {
        (Standing::CannotTell, Some(Finding::WithinMargin)) => {
            "Cannot tell whether the change still passes"
        }
        (Standing::CannotTell, _) if pair.may_only_save => {
            "Cannot tell whether the change still helps"
        }
        (Standing::CannotTell, _) => "Cannot tell whether the gain still holds",
        (Standing::Passes, Some(_)) => "The change still passes",
        (Standing::NeverShown, _) if pair.now.finding.is_harm() => {
            "The change did not win then, and now loses"
        }
        (standing, _) => standing.in_words(),
    }
}

/// A standing's words do not say that the `thresholds` policy makes no test, so the notes do.
fn notes(verdict: &Verdict) -> String {
    let untested = (verdict.policy == Policy::Thresholds).then(|| "not tested for noise".into());
    in_brackets(&Vec::from_iter(untested.into_iter().chain(verdict.notes.clone())))
}

fn reason(pair: &PairStanding, verdict: &Verdict) -> String {
    let PairStanding { incumbent, candidate, .. } = pair;
    let caught_up = pair.catch_up.map(|it| match it.solves_all {
        true => format!("{incumbent} now solves the tasks without the change"),
        false => format!("{incumbent} now solves as many tasks as {candidate} did then"),
    });
    match (pair.standing, caught_up) {
        (Standing::Gone, Some(caught_up)) => caught_up,
        (Standing::CannotTell, caught_up) if pair.may_only_save => {
            let start = caught_up.map(|it| format!("{it}, and ")).unwrap_or_default();
            let margin = verdict.quality_margin;
            format!("{start}a gain of {margin} points is ruled out, but a saving is not")
        }
        (Standing::CannotTell, Some(caught_up)) => match what_is_left(pair, verdict) {
            Some(left) => format!("{caught_up}, {left}"),
            None => format!("{caught_up}, but the results do not rule out a gain"),
        },
        (Standing::CannotTell, None) => doubt(pair, verdict),
        (Standing::OldTasksOnly, _) => format!("over all the tasks, {}", found(pair, verdict)),
        _ => found(pair, verdict),
    }
}

/// The most that the change may still gain, and any rise in its price that is beyond noise.
fn what_is_left(pair: &PairStanding, verdict: &Verdict) -> Option<String> {
    let [_, most] = pair.quality_range(verdict).filter(|[_, most]| (0.0..100.0).contains(most))?;
    let gain = format!("any gain is now at most {most:.1} points");
    let is_a_rise = |it: &&Effect| {
        !it.measure.is_a_rate() && it.benefit_range().is_some_and(|[_, most]| most < 0.0)
    };
    Some(match pair.now.effects.iter().find(is_a_rise) {
        Some(Effect { measure, change, .. }) => {
            format!("{gain}, and the change raises the {} by {change:.1}%", label(measure))
        }
        None => format!("and {gain}"),
    })
}

/// Today's finding, as a clause.
fn found(pair: &PairStanding, verdict: &Verdict) -> String {
    let PairStanding { incumbent: old, candidate: new, .. } = pair;
    let margin = verdict.quality_margin;
    match verdict.finding {
        Finding::Better | Finding::Cheaper => {
            let Some(now) = pair.now.merit() else { return format!("{new} beats {old}") };
            let then = pair.claim().and_then(|claim| claim.merit()).map(|then| {
                match then.measure == now.measure {
                    true => format!(", and by {} then", change(then)),
                    false => format!(", where its gain was in the {}", label(&then.measure)),
                }
            });
            let (measure, then) = (label(&now.measure), then.unwrap_or_default());
            format!("against {old}, {new} changes the {measure} by {} now{then}", change(now))
        }
        _ if pair.standing == Standing::Passes => {
            format!("{new} loses less than {margin} points against {old}")
        }
        Finding::WithinMargin if pair.standing == Standing::CannotTell => {
            format!("{new} has no large loss against {old}")
        }
        Finding::WithinMargin => format!("{new} gains less than {margin} points over {old}"),
        Finding::Worse => format!("{new} does worse than {old}"),
        Finding::TooDear => format!("{new} costs more than your limit allows over {old}"),
        Finding::Dearer | Finding::NoGain if verdict.policy == Policy::Thresholds => {
            format!("{new} does not meet the thresholds against {old}")
        }
        Finding::Dearer => {
            format!("{new} is dearer than {old}, and gains less than {margin} points")
        }
        Finding::NoGain => {
            format!("{new} gains less than {margin} points over {old}, and saves little")
        }
        Finding::Unknown => format!("the results do not show whether {new} should replace {old}"),
    }
}

fn doubt(pair: &PairStanding, verdict: &Verdict) -> String {
    let is_a_gain = pair.claim().is_some_and(|claim| claim.finding != Finding::WithinMargin);
    match verdict.finding {
        _ if !verdict.settled => "the sweep lacks results".into(),
        Finding::Unknown if verdict.incumbent.solved + verdict.candidate.solved == 0 => {
            "neither arm solved anything".into()
        }
        Finding::Unknown if !is_a_gain => "a large loss is neither shown nor ruled out".into(),
        Finding::Unknown if pair.is_smaller => {
            "the gain is smaller than it was, and some of it may be left".into()
        }
        Finding::Unknown => "the results neither show a gain nor rule one out".into(),
        _ if verdict.policy == Policy::Thresholds => found(pair, verdict),
        _ if is_a_gain && pair.seems_to_gain(verdict) => {
            "today's interval lies above zero, though the rule has not shown a gain".into()
        }
        _ if !is_a_gain => format!("{}, but a large loss is not ruled out", found(pair, verdict)),
        _ => format!("{}, which does not rule out the earlier gain", found(pair, verdict)),
    }
}

fn without_the_change(pair: &PairStanding, catch_up: CatchUp) -> Fact {
    let PairStanding { incumbent, candidate, .. } = pair;
    let who = pair.now.model.as_deref().unwrap_or("Today's agent");
    let brief = match pair.standing {
        Standing::Gone => format!("{who} no longer needs the change"),
        _ => format!("{who} may no longer need the change"),
    };
    let solves_all = catch_up.solves_all.then(|| format!("{incumbent} now solves every task."));
    let rates = catch_up.on_same_tasks.map(|it| {
        let [then, with_it, now] =
            [it.incumbent_then, it.candidate_then, it.incumbent_now].map(percent);
        format!(
            "On the same tasks, {incumbent} solved {then} then and solves {now} now. {candidate} \
             solved {with_it} then."
        )
    });
    let detail = Vec::from_iter(solves_all.into_iter().chain(rates)).join(" ");
    Fact { label: "Without it", brief, detail }
}

pub fn label(measure: &Measure) -> String {
    match measure {
        Measure::Quality(quality) => quality.label().into(),
        Measure::Metric(Metric::Check(name)) => format!("pass rate of the check {name}"),
        Measure::Metric(metric) => metric.label(),
    }
}

/// Such as `+12.0 points` or `-25.0%`.
pub fn change(effect: &Effect) -> String {
    format!("{}{}", signed(effect.change), unit(effect))
}

pub fn interval(effect: &Effect) -> Option<String> {
    let [low, high] = effect.interval?.map(signed);
    Some(format!("{low} to {high}{}", unit(effect)))
}

fn unit(effect: &Effect) -> &'static str {
    if effect.measure.is_a_rate() { " points" } else { "%" }
}

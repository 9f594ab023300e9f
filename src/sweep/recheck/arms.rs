//! The arms that a recheck runs, and their models. What the arms compare must stay the same.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Result;
use crate::model::plan::Plan;
use crate::model::rule::Rule;
use crate::results::sweep_dir::StoredInputs;
use crate::suite::{Arm, bad_flag, pinned_model, suggest};

/// Keeps the pairs that `named` picks, and returns their rule. `claude` also names `claude.baseline`.
pub(super) fn select(
    stored: &mut StoredInputs,
    rule: Option<Rule>,
    plan: &Plan,
    named: &[String],
) -> Result<Option<Rule>> {
    if named.is_empty() {
        return Ok(rule);
    }
    if plan.ablation.is_some() {
        return Err(bad_flag("--arms: an ablation needs both of its arms", "leave the flag out"));
    }
    let all = Vec::from_iter(plan.arms.iter().map(|arm| &*arm.name));
    let mut picked = BTreeSet::new();
    for name in named {
        let is_meant =
            |arm: &&str| arm == name || arm.rsplit_once('.').is_some_and(|it| it.0 == name);
        if !all.iter().any(is_meant) {
            let message = format!("--arms: the sweep has no arm {name:?}");
            return Err(bad_flag(message, suggest::hint(name, &all)));
        }
        picked.extend(all.iter().copied().filter(is_meant));
    }
    let Some(rule) = rule else { return Ok(None) };
    let pairs = picked_pairs(&rule, &picked);
    if pairs.is_empty() {
        let hint = format!("name one of: {}", rule.candidates.join(", "));
        return Err(bad_flag("--arms: the sweep compared no other arm with those", hint));
    }
    stored.keep_arms(&pairs.iter().flat_map(|(old, new)| [*old, *new]).collect());
    Ok(Some(rule.clone().with_pairs(pairs.iter().map(|(old, new)| [old, new]))))
}

/// A candidate brings its incumbent. An incumbent by itself brings all of its candidates.
fn picked_pairs<'a>(rule: &'a Rule, picked: &BTreeSet<&str>) -> Vec<(&'a str, &'a str)> {
    let is_alone = |arm: &str| !rule.pairs().any(|(old, new)| old == arm && picked.contains(new));
    let pairs = rule.pairs();
    pairs
        .filter(|(old, new)| picked.contains(new) || picked.contains(old) && is_alone(old))
        .collect()
}

/// Each of `given` is `NEW`, or `OLD=NEW` where the arms or their steps have several models.
pub(super) fn set_models(arms: &mut [Arm], given: &[String]) -> Result<()> {
    let models = arms.iter_mut().flat_map(models_of).filter_map(|model| model.clone());
    let models = Vec::from_iter(BTreeSet::from_iter(models));
    let mut renamed = BTreeMap::new();
    for text in given {
        let (old, new) = match (text.split_once('='), &models[..]) {
            (Some((old, new)), _) if models.iter().any(|it| it == old.trim()) => (old.trim(), new),
            (None, [only]) => (&**only, &**text),
            (_, []) => {
                let message = "--model: no arm of the sweep names a model";
                return Err(bad_flag(message, "leave the flag out; a command chooses its own"));
            }
            (Some((old, _)), _) => {
                let message = format!("--model: no arm of the sweep has the model {old:?}");
                return Err(bad_flag(message, format!("its models are {}", models.join(", "))));
            }
            (None, [first, ..]) => {
                let message = format!("--model: the sweep has several: {}", models.join(", "));
                let hint = format!("say which one it replaces, as in --model {first}={text}");
                return Err(bad_flag(message, hint));
            }
        };
        let new = pinned_model(new).map_err(|error| error.within("--model"))?;
        if renamed.insert(old, new).is_some() {
            return Err(bad_flag(format!("--model replaces {old} twice"), "give one model for it"));
        }
    }

    let before = arms.to_vec();
    for model in arms.iter_mut().flat_map(models_of).flatten() {
        renamed.get(&**model).into_iter().for_each(|new| model.clone_from(new));
    }
    require_same_contrasts(&before, arms)
}

fn models_of(arm: &mut Arm) -> impl Iterator<Item = &mut Option<String>> {
    [&mut arm.model].into_iter().chain(arm.steps.iter_mut().map(|step| &mut step.model))
}

/// Two arms of one agent that differed in their models must still differ in them.
fn require_same_contrasts(before: &[Arm], after: &[Arm]) -> Result<()> {
    let models = |arm: &Arm| {
        let steps = arm.steps.iter();
        Vec::from_iter(steps.map(|step| step.model.clone().or_else(|| arm.model.clone())))
    };
    let arms = Vec::from_iter(before.iter().zip(after));
    for (at, (was, one)) in arms.iter().enumerate() {
        for (other_was, other) in arms[at + 1..].iter().filter(|it| it.1.agent == one.agent) {
            if models(one) == models(other) && models(was) != models(other_was) {
                let (a, b) = (&one.name, &other.name);
                let message =
                    format!("--model: arms {a} and {b} differ in their model, and now would not");
                return Err(bad_flag(message, "give each its own model, or pick one with --arms"));
            }
        }
    }
    Ok(())
}

pub(super) fn set_effort(arms: &mut [Arm], effort: Option<&str>) -> Result<()> {
    let Some(effort) = effort.map(str::trim) else { return Ok(()) };
    if effort.is_empty() {
        return Err(bad_flag("--effort is blank", "give it a value, or leave it out"));
    }
    if arms.iter().any(|arm| arm.effort != arms[0].effort) {
        let message = "--effort: the arms differ in their effort, and then would not";
        return Err(bad_flag(message, "leave the flag out, or pick alike arms with --arms"));
    }
    arms.iter_mut().for_each(|arm| arm.effort = Some(effort.to_owned()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::results::sweep_dir::read_plan;

    /// The arms' models after `flags`, where each arm starts with one of `models`.
    fn models_after(models: [&str; 2], flags: &[&str]) -> Result<String, String> {
        let dir = Path::new("tests/fixtures/v1/sweep");
        let mut arms = StoredInputs::read_suite(dir, &read_plan(dir).unwrap()).unwrap().arms;
        arms.iter_mut().zip(models).for_each(|(arm, model)| arm.model = Some(model.into()));
        arms[1].steps[0].model = Some(models[1].into());
        let flags = Vec::from_iter(flags.iter().map(ToString::to_string));
        set_models(&mut arms, &flags).map_err(|error| error.message)?;
        let all = arms.iter_mut().flat_map(models_of).filter_map(|model| model.clone());
        Ok(Vec::from_iter(all).join(" "))
    }

    #[test]
    fn a_new_model_never_changes_what_the_arms_compare() {
        assert_eq!(models_after(["a", "a"], &["c"]).unwrap(), "c c c");
        assert_eq!(models_after(["a", "b"], &["b=c"]).unwrap(), "a c c");
        assert_eq!(models_after(["a", "b"], &["a=b", "b=c"]).unwrap(), "b c c");
        for (flags, why) in [
            (&["c"][..], "the sweep has several"),
            (&["a=b"], "now would not"),
            (&["x=c"], "no arm of the sweep has"),
            (&["a=c", "a=d"], "twice"),
            (&["a=opus"], "moving alias"),
        ] {
            assert!(models_after(["a", "b"], flags).unwrap_err().contains(why), "{flags:?}");
        }
    }

    #[test]
    fn an_arm_is_picked_with_the_arms_that_it_was_compared_with() {
        let rule = Rule::new("old", ["x", "y"], false);
        let picked = |arms: &[&str]| picked_pairs(&rule, &arms.iter().copied().collect());
        assert_eq!(picked(&["y"]), [("old", "y")]);
        assert_eq!(picked(&["old", "y"]), [("old", "y")]);
        assert_eq!(picked(&["old"]), [("old", "x"), ("old", "y")]);
    }
}

//! Fits stored inputs to a new sweep. Unlike `resume`, that sweep takes the machine as it is today.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::StoredInputs;
use crate::model::{Digest, Name, Result};
use crate::results::sweep_dir::withheld::{is_withheld, placeholder};
use crate::suite::Suite;
use crate::sys::cache::Cache;
use crate::task::inputs::{Assets, Inputs, TaskInputs};

impl StoredInputs {
    /// Takes out every task, without its assets. Such a task shows what each arm had, and cannot run.
    pub fn take_tasks(&mut self) -> Result<Vec<TaskInputs>> {
        let tasks = self.suite.tasks.drain(..).zip(self.tasks.drain(..)).map(|(task, listing)| {
            let (hidden, assets) = (listing.hidden(&self.hidden_lists)?, Ok(Assets::default()));
            listing.load(task, hidden, assets, &self.suite.settings, &self.content)
        });
        tasks.collect()
    }

    /// Of every asset that any task had.
    pub fn asset_digests(&self) -> BTreeSet<Digest> {
        self.tasks.iter().flat_map(|task| task.assets.iter().flatten().copied()).collect()
    }

    pub fn keep_tasks(&mut self, ids: &BTreeSet<&Name>) {
        let tasks = self.suite.tasks.drain(..).zip(self.tasks.drain(..));
        (self.suite.tasks, self.tasks) = tasks.filter(|(task, _)| ids.contains(&task.id)).unzip();
    }

    pub fn keep_arms(&mut self, names: &BTreeSet<&str>) {
        let arms = self.suite.arms.drain(..).zip(self.arms.drain(..));
        (self.suite.arms, self.arms) = arms.filter(|(arm, _)| names.contains(&*arm.name)).unzip();
        for task in &mut self.tasks {
            task.configurations.retain(|arm, _| names.contains(&**arm));
            task.overlays.retain(|arm, _| names.contains(&**arm));
        }
    }

    /// The same as `restore`, but what the folder does not store may have changed. Also
    /// returns the arms that `restore` would refuse for that.
    pub fn restore_as_today(
        mut self,
        cache: &Cache,
        read_suite: &dyn Fn(&Path) -> Result<Suite>,
    ) -> Result<(Inputs, Vec<Name>)> {
        let stored = json!(self.suite);
        if !secret_places(&stored, is_withheld).is_empty()
            && let Ok(today) = read_suite(&self.suite.settings.path)
        {
            let renewed = renewals(&stored, &json!(today));
            self.suite = self.suite.map_strings(|text| renewed.get(text).cloned());
        }

        let mut inputs = self.load(cache, read_suite)?;
        let (mounts, mut drifted) = (&inputs.settings.sandbox.mounts, Vec::new());
        for arm in &mut inputs.arms {
            drifted.extend(arm.check_drift(mounts).is_err().then(|| arm.name().clone()));
            arm.measure_again(mounts);
        }
        for task in &mut inputs.tasks {
            task.asset_digests = task.assets.as_ref().ok().map(Assets::digests);
        }
        Ok((inputs, drifted))
    }
}

/// Today's value for each withheld secret of the `stored` suite. A renewal changes no arm.
///
/// A secret is renewed in all of its places at once, so today's suite must have one value in all.
fn renewals(stored: &Value, today: &Value) -> BTreeMap<String, String> {
    let today = secret_places(today, |_| true);
    let mut by_secret = BTreeMap::<String, BTreeSet<Option<&String>>>::new();
    for (place, secrets) in secret_places(stored, is_withheld) {
        let new = today.get(&place).filter(|new| new.len() == 1 && secrets.len() == 1);
        for old in secrets {
            by_secret.entry(old).or_default().insert(new.and_then(BTreeSet::first));
        }
    }
    let agreed = by_secret.into_iter().filter(|(_, new)| new.len() == 1);
    agreed.filter_map(|(old, new)| Some((old, (*new.first()?)?.clone()))).collect()
}

/// The variables and headers whose values are `wanted`, each by its keys in the suite. A header's
/// secret is meant for one address, so that address is part of its place.
fn secret_places(suite: &Value, wanted: fn(&str) -> bool) -> BTreeMap<String, BTreeSet<String>> {
    let mut places = BTreeMap::<_, BTreeSet<_>>::new();
    let mut open = vec![(Vec::<&str>::new(), None, suite)];
    while let Some((keys, address, value)) = open.pop() {
        match value {
            Value::Array(items) => open.extend(items.iter().map(|it| (keys.clone(), address, it))),
            Value::Object(fields) => {
                let own = ["base_url", "url"].iter().find_map(|key| fields.get(*key)?.as_str());
                for (key, it) in fields {
                    let address = if key == "headers" { own } else { address };
                    open.push(([&keys[..], &[&**key]].concat(), address, it));
                }
            }
            Value::String(text)
                if wanted(text) && matches!(keys[..], [.., "env" | "headers", _]) =>
            {
                // A stored address may be withheld too.
                let address = address.unwrap_or_default();
                let at = if is_withheld(address) { address.into() } else { placeholder(address) };
                places
                    .entry(format!("{} at {at}", keys.join(".")))
                    .or_default()
                    .insert(text.clone());
            }
            _ => {}
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewed_header_goes_only_to_the_address_that_it_is_written_for() {
        let old = placeholder("old");
        for key in ["base_url", "url"] {
            let suite = |address: &str, secret: &str| {
                let client = json!({key: address, "headers": {"Authorization": secret}});
                json!({"arms": [{"client": client, "env": {"TOKEN": secret}}]})
            };
            for stored in [suite("https://a", &old), suite(&placeholder("https://a"), &old)] {
                assert_eq!(renewals(&stored, &suite("https://a", "new"))[&old], "new");
                assert!(renewals(&stored, &suite("https://b", "new")).is_empty());
            }
        }
    }
}

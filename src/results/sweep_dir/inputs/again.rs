//! Fits stored inputs to a new sweep. Unlike `resume`, that sweep takes the machine as it is today.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::StoredInputs;
use crate::model::{Name, Result};
use crate::results::sweep_dir::is_withheld;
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
        let stored = secret_places(&self.suite, is_withheld);
        if !stored.is_empty()
            && let Ok(today) = read_suite(&self.suite.settings.path)
        {
            let today = secret_places(&today, |_| true);
            let renewed = stored.iter().filter_map(|(place, old)| {
                let new = today.get(place)?;
                (old.len() == 1 && new.len() == 1).then_some(old.first().zip(new.first())?)
            });
            let renewed = BTreeMap::from_iter(renewed.map(|(old, new)| (&**old, new)));
            self.suite = self.suite.map_strings(|text| renewed.get(text).map(ToString::to_string));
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

/// The variables and headers whose values are `wanted`, each by its keys in the suite. A secret
/// there may have been renewed, which changes no arm.
fn secret_places(suite: &Suite, wanted: fn(&str) -> bool) -> BTreeMap<String, BTreeSet<String>> {
    let (mut places, suite) = (BTreeMap::<_, BTreeSet<_>>::new(), json!(suite));
    let mut open = vec![(Vec::<&str>::new(), &suite)];
    while let Some((keys, value)) = open.pop() {
        match value {
            Value::Array(items) => open.extend(items.iter().map(|item| (keys.clone(), item))),
            Value::Object(fields) => {
                open.extend(fields.iter().map(|(key, it)| ([&keys[..], &[&**key]].concat(), it)));
            }
            Value::String(text)
                if wanted(text) && matches!(keys[..], [.., "env" | "headers", _]) =>
            {
                places.entry(keys.join(".")).or_default().insert(text.clone());
            }
            _ => {}
        }
    }
    places
}

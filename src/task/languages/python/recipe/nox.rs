//! The sessions of `noxfile.py`.

use super::{Recipe, TEST_NAMES};
use crate::task::languages::project::Folder;
use crate::task::languages::python::manifest::Manifest;
use crate::task::languages::python::needs::package;
use crate::task::languages::python::read::source::Source;

/// A recipe for each session that is named after tests.
pub fn read(manifest: &Manifest) -> Vec<Recipe> {
    let text = manifest.folder.text("noxfile.py").unwrap_or_default();
    let functions = text.split("\ndef ").skip(1).filter_map(|it| it.split_once('('));
    let mut sessions: Vec<_> =
        functions.filter(|(name, _)| name.contains("test") || TEST_NAMES.contains(name)).collect();
    sessions.sort_by_key(|(name, _)| !TEST_NAMES.contains(name));
    let read = |(_, body)| session(&manifest.folder, Source(text), Source(body));
    sessions.into_iter().map(read).collect()
}

fn session<'a>(folder: &Folder, file: Source<'a>, body: Source<'a>) -> Recipe {
    let mut recipe = Recipe::default();
    let methods: [(&str, &[&str]); 4] =
        [("install", &["pip", "install"]), ("run_install", &[]), ("run_always", &[]), ("run", &[])];
    for (method, start) in methods {
        for arguments in body.calls(method) {
            let words = arguments.iter().flat_map(|argument| file.strings(argument));
            let words = words.map(|word| word.unwrap_or_else(|| "$X".into()));
            let words: Vec<String> = start.iter().map(|it| (*it).to_owned()).chain(words).collect();
            recipe.add_command(folder, &words);
        }
    }
    let groups =
        body.calls("dependency_groups").flat_map(|arguments| arguments.into_iter().skip(1));
    let groups = groups.flat_map(|argument| file.strings(argument)).flatten();
    recipe.needs.groups.extend(groups.map(|name| package(&name)));
    for (name, value) in file.entries(body.value("env").unwrap_or_default()) {
        if let [Some(value)] = &file.strings(value)[..] {
            recipe.set(&name, value);
        }
    }
    recipe
}

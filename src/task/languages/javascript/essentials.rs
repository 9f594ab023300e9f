//! The parts of `package.json` and its lock files that decide what goes into `node_modules`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::{Entry, FileSet, pattern};
use crate::task::languages::installer::{Installer, json, named, reduce, retain, text};

pub const INSTALLER: Installer = Installer {
    is_command,
    essentials,
    version_notes: &[
        "package-lock.json",
        "node_modules/.package-lock.json",
        "node_modules/.pnpm-workspace-state.json",
        "node_modules/.pnpm-workspace-state-v1.json",
    ],
};

const OWN_COMMAND: &str = "install-node-modules";
const NPM_LOCKS: [&str; 2] = ["package-lock.json", "npm-shrinkwrap.json"];
const OTHER_LOCKS: [&str; 2] = ["pnpm-lock.yaml", "yarn.lock"];
const DEPENDENCIES: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
/// Keys that no installer reads. A key that is not known counts.
const DESCRIPTIVE: &str = "description keywords author contributors maintainers homepage bugs \
    repository funding license files main module browser exports imports type types typings \
    typesVersions sideEffects unpkg jsdelivr jest mocha ava nyc c8 tap xo babel prettier \
    eslintConfig browserslist lint-staged size-limit auto-changelog release";
const HOOKS: [&str; 3] = ["preinstall", "install", "postinstall"];

fn is_command(words: &[&str]) -> bool {
    matches!(
        words,
        ["npm", "ci" | "install" | "i" | "rebuild", ..]
            | ["pnpm" | "yarn", "install", ..]
            | ["wfbench", "guest", "test", OWN_COMMAND, ..]
    )
}

fn essentials(files: &FileSet, command: &str) -> Option<FileSet> {
    let manifests = named(files, &["package.json"]).filter_map(|(_, file)| json(file));
    let manifests = Vec::from_iter(manifests);
    let is_locked = named(files, &NPM_LOCKS).chain(named(files, &OTHER_LOCKS)).count() > 0;
    let makes_lock = !command.contains(OWN_COMMAND) && !command.contains("--no-package-lock");
    if makes_lock && !is_locked || runs_scripts(&manifests, command) || copies_members(files) {
        return None;
    }
    let own = OwnPackages::of(&manifests, is_locked);
    let mut reduced = files.clone();
    reduce(&mut reduced, &["package.json"], json, |manifest| {
        // wfbench's own command looks for this word.
        if !manifest["scripts"].to_string().contains("patch-package") {
            retain(manifest, "", |key| key != "scripts");
        }
        own.reduce(manifest);
    });
    reduce(&mut reduced, &NPM_LOCKS, json, |lock| {
        retain(lock, "", |key| key != "version");
        let packages =
            lock.get_mut("packages").and_then(Value::as_object_mut).into_iter().flatten();
        for (_, package) in packages.filter(|(path, _)| !path.contains("node_modules")) {
            own.reduce(package);
            // The manifests keep the versions that count.
            retain(package, "", |key| key != "version");
        }
    });
    let member = pattern(r"workspace:[\^~]?\d[\w.+-]*");
    for (path, file) in named(files, &OTHER_LOCKS) {
        reduced.insert(path.clone(), Entry::file(&*member.replace_all(text(file)?, "workspace:")));
    }
    Some(reduced)
}

/// Whether the command may run one of the project's own scripts, which could read anything.
fn runs_scripts(manifests: &[Value], command: &str) -> bool {
    let skips = ["--ignore-scripts", "--mode=skip-build"].iter().any(|it| command.contains(it));
    let is_hook = |name: &String| {
        HOOKS.contains(&&**name) || name.contains("prepare") || name == "prepublish"
    };
    let scripts = manifests.iter().filter_map(|manifest| manifest["scripts"].as_object());
    !command.contains(OWN_COMMAND) && (!skips || command.contains("rebuild")) && { scripts }
        .any(|scripts| scripts.keys().any(is_hook))
}

/// Whether a package of the project may be copied into `node_modules`, with its version.
fn copies_members(files: &FileSet) -> bool {
    let copies = pattern(r#""(?:file:|\.\.?[/"])|"injected"|(?i)inject-?workspace|install-links"#);
    let keys =
        || DEPENDENCIES.iter().chain(&["resolutions", "overrides", "pnpm", "dependenciesMeta"]);
    let in_manifest =
        |file| json(file).is_some_and(|it| keys().any(|key| copies.is_match(&it[key].to_string())));
    let in_settings = |file| text(file).is_none_or(|it| copies.is_match(it));
    named(files, &["package.json"]).any(|(_, file)| in_manifest(file))
        || named(files, &[".npmrc", "pnpm-workspace.yaml"]).any(|(_, file)| in_settings(file))
}

/// The version of each of the project's packages, unless that version decides what is installed.
struct OwnPackages<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> OwnPackages<'a> {
    /// A package may come from the registry if its version does not fit what another one asks for.
    /// Even if it fits, only a lock file shows that the package is linked.
    fn of(manifests: &'a [Value], is_locked: bool) -> Self {
        let version = |it: &'a Value| Some((it["name"].as_str()?, it["version"].as_str()?));
        let mut own: BTreeMap<_, _> = manifests.iter().filter_map(version).collect();
        let lists = manifests.iter().flat_map(|it| DEPENDENCIES.map(|key| it[key].as_object()));
        for (name, range) in lists.flatten().flatten() {
            let range = range.as_str().unwrap_or_default();
            let is_linked =
                |version| range.starts_with("workspace:") || is_locked && fits(version, range);
            if own.get(&**name).is_some_and(|version| range != "*" && !is_linked(version)) {
                own.remove(&**name);
            }
        }
        Self(own)
    }

    fn reduce(&self, package: &mut Value) {
        let counts = package["name"].as_str().is_some_and(|name| !self.0.contains_key(name));
        retain(package, "", |key| match key {
            "version" => counts,
            key => !DESCRIPTIVE.split(' ').any(|it| it == key),
        });
        for key in DEPENDENCIES {
            let listed = package.get_mut(key).and_then(Value::as_object_mut).into_iter().flatten();
            for (_, range) in listed.filter(|(name, _)| self.0.contains_key(name.as_str())) {
                *range = range.as_str().is_some_and(|it| it.starts_with("workspace:")).into();
            }
        }
    }
}

/// Knows only the ranges that release tools write.
fn fits(version: &str, range: &str) -> bool {
    let numbers =
        |text: &str| text.split('.').map(|it| it.parse().ok()).collect::<Option<Vec<u64>>>();
    let is_compatible = || {
        let (version, least) = (numbers(version)?, numbers(range.strip_prefix('^')?)?);
        let fixed = ..=least.iter().position(|number| *number > 0)?;
        Some(version.get(fixed) == least.get(fixed) && version >= least)
    };
    range.trim_start_matches(['^', '~']) == version || is_compatible() == Some(true)
}

#[cfg(test)]
mod tests {
    use crate::task::languages::installer::tests::{BUMP, shares};

    const OWN: &str = "wfbench guest test install-node-modules npm";

    #[test]
    fn a_version_counts_only_where_it_decides_what_is_installed() {
        let top = r#"{"name": "top", "version": "@@", "scripts": {"postinstall": "say @@"}}"#;
        assert!(shares(OWN, &[("package.json", top)], BUMP));
        let lock =
            r#"{"version": "@@", "packages": {"a": {"version": "@@"}, "node_modules/a": {}}}"#;
        let lock = ("package-lock.json", lock);
        assert!(shares("npm ci --ignore-scripts", &[("package.json", top), lock], BUMP));
        assert!(!shares("npm ci", &[("package.json", top), lock], BUMP));
        let upgrade = r#"{"packages": {"node_modules/b": {"version": "@@"}}}"#;
        assert!(!shares(OWN, &[("package-lock.json", upgrade)], BUMP));

        let member = ("a/package.json", r#"{"name": "a", "version": "@@"}"#);
        for (needs, is_locked, is_shared) in [
            (r#""a": "^@@""#, true, true),
            (r#""a": "^1.0.0""#, true, true),
            (r#""a": "workspace:^@@""#, false, true),
            (r#""a": "^@@""#, false, false),
            (r#""a": "1.0.0""#, true, false),
            (r#""a": "file:a""#, true, false),
            (r#""b": "^@@""#, true, false),
        ] {
            let top = format!(r#"{{"dependencies": {{{needs}}}}}"#);
            let files = [member, ("package.json", &top), lock];
            assert_eq!(
                shares(OWN, &files[..2 + usize::from(is_locked)], BUMP),
                is_shared,
                "{needs}"
            );
        }
    }
}

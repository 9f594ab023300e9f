//! Gathers what a project's tests need, and sorts it into what comes from an index and what comes
//! from the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::Glob;

use super::manifest::Manifest;
use super::needs::{self, Needs, package};
use super::poetry;
use super::project::{is_manifest_of_package, test_sample};
use super::read::toml::{self, at, entries, list, strings};
use super::recipe::{ALL_EXTRAS, Recipe, TEST_NAMES};
use crate::model::RelPath;
use crate::task::languages::project::Folder;

/// The lists of a project that has none for its tests, best first.
const DEVELOPMENT_NAMES: [&str; 4] = ["dev", "develop", "development", "local"];
const MAIN_FILES: [&str; 3] =
    ["requirements.txt", "requirements/base.txt", "requirements/common.txt"];
/// `@` stands for a list's name.
const LIST_FILES: [&str; 6] = [
    "requirements/@.txt",
    "requirements-@.txt",
    "requirements_@.txt",
    "@-requirements.txt",
    "@_requirements.txt",
    "@/requirements.txt",
];

#[derive(Default)]
pub struct Gathered<'a> {
    /// From an index or a URL.
    pub requirements: BTreeSet<String>,
    /// The names of those that the code itself needs.
    pub required: BTreeSet<String>,
    pub constraints: BTreeSet<String>,
    pub options: Vec<String>,
    /// Wheels and archives that are kept in the repository.
    pub archives: BTreeSet<RelPath>,
    /// The repository's own projects, with the extras that are wanted of each.
    pub projects: BTreeMap<&'a Path, BTreeSet<String>>,
    /// The folder of each project that a name may refer to.
    members: BTreeMap<String, Folder<'a>>,
    /// The root of the workspace, whose sources hold for every member.
    root: Option<Manifest<'a>>,
}

/// Who asks for a package.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Code,
    Tests,
    /// Such a list also has linters and the like.
    Development,
}

impl<'a> Gathered<'a> {
    pub fn new(manifest: &Manifest<'a>, recipe: &Recipe) -> Self {
        let folder = manifest.folder;
        let root = Manifest::read(folder.root(is_workspace));
        let mut gathered = Self { members: members(&root), ..Self::default() };
        gathered.members.extend(manifest.name.clone().map(|name| (name, folder)));
        gathered.root = Some(Manifest::read(root.folder));
        gathered.add_project(manifest);
        // At the root, the runner collects the tests of every member.
        if root.folder.path == folder.path {
            let members = gathered.members.clone().into_values();
            members.for_each(|member| gathered.add_local(member, &[], Purpose::Tests));
        }

        let main = MAIN_FILES.iter().find(|name| folder.has(name)).map(|name| format!("-r {name}"));
        let is_for_code = manifest.required.is_empty() && !manifest.is_package();
        let purpose = if is_for_code { Purpose::Code } else { Purpose::Development };
        gathered.add_lines(manifest, main.as_slice(), purpose);
        gathered.add(manifest, recipe.needs.clone(), Purpose::Development);

        let owners = [manifest, &root];
        let owners = &owners[..if root.folder.path == folder.path { 1 } else { 2 }];
        let mut add_first = |names: &[&str], purpose| {
            let has = |owner: &&&Manifest<'a>| {
                names.iter().any(|it| gathered.add_list(owner, it, purpose))
            };
            owners.iter().filter(has).count() > 0
        };
        let Needs { requirements, extras, groups, .. } = &recipe.needs;
        let says_enough = recipe.run.is_some()
            && !recipe.has_default_groups
            && requirements.len() + extras.len() + groups.len() > 0;
        if !add_first(&TEST_NAMES[..3], Purpose::Tests) && !says_enough {
            add_first(&DEVELOPMENT_NAMES, Purpose::Development);
        }
        gathered
    }

    pub fn has(&self, name: &str) -> bool {
        self.members.contains_key(name) || self.requirements.iter().any(|it| package(it) == name)
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    fn add_project(&mut self, manifest: &Manifest<'a>) {
        self.projects.insert(manifest.folder.path, BTreeSet::new());
        self.members.extend(manifest.name.clone().map(|name| (name, manifest.folder)));
        for key in ["tool.uv.index", "tool.poetry.source"] {
            let urls = list(at(&manifest.pyproject, key)).filter_map(|it| toml::text(it, "url"));
            self.options.extend(urls.map(|url| format!("--extra-index-url {url}")));
        }
        self.add_lines(manifest, &manifest.required, Purpose::Code);
    }

    fn add_local(&mut self, folder: Folder<'a>, extras: &[String], purpose: Purpose) {
        let manifest = Manifest::read(folder);
        if !self.projects.contains_key(folder.path) {
            self.add_project(&manifest);
        }
        extras.iter().for_each(|extra| self.add_extra(&manifest, extra, purpose));
    }

    fn add_extra(&mut self, manifest: &Manifest<'a>, name: &str, purpose: Purpose) {
        if self.projects.entry(manifest.folder.path).or_default().insert(name.to_owned()) {
            let lines = manifest.extras.get(name).map_or(&[][..], Vec::as_slice);
            self.add_lines(manifest, lines, purpose);
        }
    }

    /// Adds the group, the extra and the file of this name. Returns whether there was any.
    fn add_list(&mut self, manifest: &Manifest<'a>, name: &str, purpose: Purpose) -> bool {
        let mut files = LIST_FILES.iter().map(|form| form.replace('@', name));
        let file = files.find(|file| manifest.folder.has(file)).map(|file| format!("-r {file}"));
        let group = manifest.groups.get(name);
        self.add_lines(manifest, file.as_slice(), purpose);
        self.add_lines(manifest, group.map_or(&[], Vec::as_slice), purpose);
        let has_extra = manifest.extras.contains_key(name);
        if has_extra || manifest.is_computed() && purpose == Purpose::Tests {
            self.add_extra(manifest, name, purpose);
        }
        file.is_some() || group.is_some() || has_extra
    }

    fn add_lines(&mut self, manifest: &Manifest<'a>, lines: &[String], purpose: Purpose) {
        self.add(manifest, Needs::of_lines(&manifest.folder, lines), purpose);
    }

    fn add(&mut self, manifest: &Manifest<'a>, needs: Needs, purpose: Purpose) {
        self.constraints.extend(needs.constraints);
        self.options.extend(needs.options);
        for (path, extras) in needs.paths {
            self.add_path(manifest.folder, path, &extras, purpose);
        }
        for name in &needs.extras {
            let all = manifest.extras.keys().filter(|it| !it.starts_with("doc") && *it != "lint");
            let names = if name == ALL_EXTRAS { all.collect() } else { vec![name] };
            names.into_iter().for_each(|name| self.add_extra(manifest, name, purpose));
        }
        for lines in needs.groups.iter().filter_map(|name| manifest.groups.get(name)) {
            self.add_lines(manifest, lines, purpose);
        }
        for line in needs.requirements {
            self.add_requirement(manifest, line, purpose);
        }
    }

    fn add_path(&mut self, from: Folder<'a>, path: PathBuf, extras: &[String], purpose: Purpose) {
        if let Some(folder) = packages(from).find(|folder| folder.path == path) {
            self.add_local(folder, extras, purpose);
        } else {
            self.archives
                .extend(RelPath::new(path).ok().filter(|it| from.commit.paths.contains(it)));
        }
    }

    fn add_requirement(&mut self, manifest: &Manifest<'a>, line: String, purpose: Purpose) {
        let (name, extras) = (package(&line), needs::extras(&line));
        // The index may have a later release of this project, with the fix. Or it may have a
        // stranger's package of the same name.
        if let Some(member) = self.members.get(&name) {
            return self.add_local(*member, &extras, purpose);
        }
        if purpose == Purpose::Development && needs::is_tool(&name) && !is_used(manifest, &name) {
            return;
        }
        let sourced =
            [Some(manifest), self.root.as_ref()].into_iter().flatten().find_map(|owner| {
                let mut sources = entries(at(&owner.pyproject, "tool.uv.sources"));
                let (_, source) = sources.find(|(key, _)| package(key) == name)?;
                Some((owner.folder, source.clone()))
            });
        let line = match sourced {
            Some((_, source)) if source.get("workspace").is_some() => return,
            Some((folder, source)) => match poetry::from_source(&name, &extras, &source) {
                Some(path) if path.starts_with('.') => {
                    return self.add(manifest, Needs::of_lines(&folder, &[path]), purpose);
                }
                url => url.unwrap_or(line),
            },
            None => line,
        };
        self.required.extend((purpose == Purpose::Code).then_some(name));
        self.requirements.insert(line);
    }
}

/// Whether the project is a plugin of this tool, or its tests import the tool.
fn is_used(manifest: &Manifest, tool: &str) -> bool {
    let module = tool.replace('-', "_");
    let imports = [format!("import {module}\n"), format!("from {module}.")];
    let imports = [&imports[..], &[format!("from {module} ")]].concat();
    manifest.name.as_ref().is_some_and(|name| name.split('-').any(|word| word == tool))
        || test_sample(&manifest.folder).any(|text| imports.iter().any(|it| text.contains(it)))
}

pub fn is_workspace(folder: &Folder) -> bool {
    let text = folder.text("pyproject.toml").filter(|text| text.contains("workspace"));
    at(&toml::parse(text), "tool.uv.workspace").is_some()
}

/// Every folder of the commit that holds a package's manifest.
fn packages(any: Folder) -> impl Iterator<Item = Folder> {
    let manifests = any.commit.texts.keys().filter(|path| is_manifest_of_package(path));
    manifests.filter_map(move |path| Some(Folder { path: path.parent()?, ..any }))
}

/// The members of a uv workspace, by their names.
fn members<'a>(root: &Manifest<'a>) -> BTreeMap<String, Folder<'a>> {
    let matches = |key: &str, path: &Path| {
        let globs = strings(at(&root.pyproject, "tool.uv.workspace").and_then(|it| it.get(key)));
        let globs = globs.iter().filter_map(|glob| needs::resolve(root.folder.path, glob));
        let mut globs = globs.filter_map(|glob| Glob::new(&glob.to_string_lossy()).ok());
        globs.any(|glob| {
            let is_as_deep = Path::new(glob.glob()).iter().count() == path.iter().count();
            (is_as_deep || glob.glob().contains("**")) && glob.compile_matcher().is_match(path)
        })
    };
    let listed = packages(root.folder)
        .filter(|it| matches("members", it.path) && !matches("exclude", it.path));
    let named = listed.chain([root.folder]).filter_map(|it| Some((Manifest::read(it).name?, it)));
    named.collect()
}

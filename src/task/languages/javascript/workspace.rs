//! The packages of a repository, and the workspace that holds them together.

use std::collections::BTreeSet;
use std::path::Path;

use globset::GlobBuilder;
use serde_json::Value;

use crate::task::languages::file_name;
use crate::task::languages::project::Folder;

#[derive(Clone)]
pub struct Package<'a> {
    pub folder: Folder<'a>,
    pub manifest: Value,
}

/// A package that is in no workspace is the root of one with no members.
pub struct Workspace<'a> {
    pub root: Package<'a>,
    pub members: Vec<Package<'a>>,
}

impl<'a> Package<'a> {
    pub fn at(folder: Folder<'a>) -> Option<Self> {
        let manifest = serde_json::from_str(folder.text("package.json")?).unwrap_or_default();
        Some(Self { folder, manifest })
    }

    pub fn name(&self) -> Option<&str> {
        self.manifest["name"].as_str()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    /// The name and the version of each dependency of these kinds.
    pub fn listed(&self, kinds: &[&str]) -> Vec<(&str, &str)> {
        let lists = kinds.iter().filter_map(|kind| self.manifest[kind].as_object()).flatten();
        lists.map(|(name, version)| (&**name, version.as_str().unwrap_or_default())).collect()
    }

    pub fn dependencies(&self) -> Vec<(&str, &str)> {
        self.listed(&["dependencies", "devDependencies"])
    }

    /// The packages in the folders above this one, nearest first.
    pub fn enclosing(&self) -> impl Iterator<Item = Self> {
        let folder = self.folder;
        folder.path.ancestors().skip(1).filter_map(move |path| Self::at(Folder { path, ..folder }))
    }

    fn member_globs(&self) -> Vec<String> {
        let pnpm = self.folder.text("pnpm-workspace.yaml");
        let pnpm: Value = pnpm.and_then(|it| serde_saphyr::from_str(it).ok()).unwrap_or_default();
        let own = &self.manifest["workspaces"];
        let list = [&pnpm["packages"], own, &own["packages"]].into_iter().find_map(Value::as_array);
        list.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

impl<'a> Workspace<'a> {
    pub fn of(package: &Package<'a>) -> Self {
        let holds_it = |workspace: &Self| {
            workspace.members.iter().any(|member| member.folder.path == package.folder.path)
        };
        let enclosing = package.enclosing().map(Self::below).filter(holds_it).last();
        enclosing.unwrap_or_else(|| Self::below(package.clone()))
    }

    fn below(root: Package<'a>) -> Self {
        let (top, globs) = (root.folder, root.member_globs());
        let compile = |glob: &str| {
            let glob = glob.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
            Some(GlobBuilder::new(glob).literal_separator(true).build().ok()?.compile_matcher())
        };
        let rules: Vec<_> =
            globs.iter().filter_map(|it| Some((compile(it)?, !it.starts_with('!')))).collect();
        let is_member = |path: &&Path| {
            let Ok(inner) = path.strip_prefix(top.path) else { return false };
            // `!**/test/**` also leaves out the folder `test` itself.
            let mut verdicts = rules.iter().filter(|(glob, includes)| {
                glob.is_match(inner) || !includes && glob.is_match(inner.join("package.json"))
            });
            *path != top.path && verdicts.clone().next().is_some() && verdicts.all(|rule| rule.1)
        };
        let manifests = top.commit.texts.keys().filter(|path| file_name(path) == "package.json");
        let folders = manifests.filter_map(|path| path.parent()).filter(is_member);
        Self {
            members: folders.filter_map(|path| Package::at(Folder { path, ..top })).collect(),
            root,
        }
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package<'a>> {
        [&self.root].into_iter().chain(&self.members)
    }

    pub fn member(&self, name: &str) -> Option<&Package<'a>> {
        self.members.iter().find(|member| member.name() == Some(name))
    }

    /// The members that `packages` depend on at any depth. Each comes after its own dependencies.
    pub fn needed_by(&self, packages: &[&Package]) -> Vec<&Package<'a>> {
        let (mut seen, mut ordered) = (BTreeSet::new(), Vec::new());
        packages.iter().for_each(|package| self.visit(package, &mut seen, &mut ordered));
        ordered
    }

    fn visit<'s>(
        &'s self,
        package: &Package,
        seen: &mut BTreeSet<&'a Path>,
        ordered: &mut Vec<&'s Package<'a>>,
    ) {
        for member in package.dependencies().into_iter().filter_map(|(name, _)| self.member(name)) {
            if seen.insert(member.folder.path) {
                self.visit(member, seen, ordered);
                ordered.push(member);
            }
        }
    }
}

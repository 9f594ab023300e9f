//! What an installer left behind: the packages, their versions and their programs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::package::{Installer, Order};
use crate::agent::settings;
use crate::model::server::Package;
use crate::model::{Digest, Error, RelPath, Result, codes};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::languages::python;

const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct Installed {
    pub package: Package,
    /// Of the dependencies too, each in the form that `plain` gives.
    names: BTreeSet<String>,
    /// Python's top-level modules. They give a project away whose `setup.py` computes its name.
    #[serde(default)]
    modules: BTreeSet<String>,
    /// The folder of the programs, within the entry.
    pub programs: RelPath,
    /// The program that `npx` would choose.
    pub usual_program: Option<String>,
}

impl Installed {
    pub fn survey(root: &Path, order: &Order) -> Result<Self> {
        let root = Dir::open(root, FileLabel::CACHED)?;
        let found = match order.installer {
            Installer::Npm => by_npm(&root),
            Installer::Uv => by_uv(&root),
        };
        found.ok_or_else(|| {
            Error::new(&codes::MCP_SERVER_FAILED, "its installer installed no package")
        })
    }

    /// Whether one of the packages is a release of the project in `tree`, and so may hold a fix.
    pub fn holds_a_release_of(&self, tree: &Dir) -> Result<bool> {
        let mut holds = false;
        tree.walk(|found| {
            let name = found.name.to_string_lossy();
            if found.meta.kind == Kind::Folder {
                let is_own = !name.starts_with('.') && name != "node_modules";
                return Ok(if is_own && found.path.iter().count() < 4 {
                    Walk::Enter
                } else {
                    Walk::Skip
                });
            }
            let declared = match &*name {
                "package.json" => read(tree, found.path)["name"].as_str().map(String::from),
                "pyproject.toml" | "setup.cfg" | "setup.py" => {
                    let bytes = tree.read(found.path, MAX_BYTES).unwrap_or_default();
                    python::project_name(&name, &String::from_utf8_lossy(&bytes))
                }
                _ => None,
            };
            holds |= declared.is_some_and(|it| self.names.contains(&plain(&it)))
                || top_module(found.path).is_some_and(|it| self.modules.contains(it));
            Ok(Walk::Enter)
        })?;
        Ok(holds)
    }
}

/// The top-level Python module that this file of a project starts, if it starts one.
fn top_module(path: &Path) -> Option<&str> {
    let path = path.to_str()?;
    let path = ["src/", "lib/"].iter().find_map(|it| path.strip_prefix(*it)).unwrap_or(path);
    let module = path.strip_suffix("/__init__.py").or(path.strip_suffix(".py"))?;
    // Careless packages install these too.
    (!["test", "tests", "docs", "examples", "scripts", "setup"].contains(&module)).then_some(module)
}

/// Python treats all of these characters alike.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The JSON or TOML in a file, or null.
pub fn read(root: &Dir, path: &RelPath) -> Value {
    let bytes = root.read(path, MAX_BYTES).unwrap_or_default();
    settings::parse(path, &String::from_utf8_lossy(&bytes)).unwrap_or_default()
}

fn by_npm(root: &Dir) -> Option<Installed> {
    let lock = read(root, &RelPath::literal("package-lock.json"));
    let all = lock["packages"].as_object()?;
    let asked = all.get("")?["dependencies"].as_object()?.keys();
    let asked = asked.filter_map(|name| Some((name, all.get(&format!("node_modules/{name}"))?)));
    let asked = Vec::from_iter(asked);
    let releases =
        asked.iter().map(|(name, it)| format!("{name}@{}", it["version"].as_str().unwrap_or("?")));

    let (name, first) = asked.first()?;
    let programs = first["bin"].as_object().cloned().unwrap_or_default();
    let are_one = programs.values().all(|file| Some(file) == programs.values().next());
    let usual = programs.keys().find(|it| are_one || Some(it.as_str()) == name.rsplit('/').next());

    // A registry's address is no part of a package. A commit, which follows the `#`, is.
    let identity = |it: &Value| {
        let commit = it["resolved"].as_str().and_then(|it| Some(it.split_once('#')?.1.to_owned()));
        (it["version"].clone(), commit.map_or_else(|| it["integrity"].clone(), Value::from))
    };
    let installed = all.iter().filter(|(path, _)| !path.is_empty());
    let identities = BTreeMap::from_iter(installed.clone().map(|(path, it)| (path, identity(it))));
    Some(Installed {
        package: Package {
            release: Vec::from_iter(releases).join(" "),
            digest: Digest::of_json(&identities),
        },
        names: installed
            .filter_map(|(path, it)| it["name"].as_str().or(path.rsplit("node_modules/").next()))
            .map(plain)
            .collect(),
        modules: BTreeSet::new(),
        programs: RelPath::literal("node_modules/.bin"),
        usual_program: usual.cloned(),
    })
}

fn by_uv(root: &Dir) -> Option<Installed> {
    let children = |folder: &RelPath| {
        let names = root.folder(folder).and_then(|it| it.names()).unwrap_or_default();
        let shown = names.into_iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
        Vec::from_iter(shown.map(|name| folder.child(&name)))
    };
    let tool = children(&RelPath::literal("tools")).pop()?;
    let libraries = children(&tool.child("lib".as_ref()));
    let installed =
        libraries.iter().flat_map(|python| children(&python.child("site-packages".as_ref())));
    let installed = Vec::from_iter(installed);
    let modules = installed.iter().filter_map(|path| path.file_name()?.to_str());
    let modules = modules.map(|name| name.trim_end_matches(".py").to_owned()).collect();
    let identities = BTreeMap::from_iter(installed.iter().filter_map(|path| {
        let (name, version) =
            path.file_name()?.to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
        let source = read(root, &path.child("direct_url.json".as_ref()));
        Some((plain(name), (version.to_owned(), source["vcs_info"]["commit_id"].clone())))
    }));
    let name = plain(tool.file_name()?.to_str()?);
    let release = format!("{name}=={}", identities.get(&name)?.0);
    Some(Installed {
        package: Package { release, digest: Digest::of_json(&identities) },
        names: identities.into_keys().collect(),
        modules,
        programs: tool.child("bin".as_ref()),
        usual_program: None,
    })
}

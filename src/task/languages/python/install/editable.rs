//! Installs the repository's own packages so that the tests run the workspace's code.
//!
//! `pip install -e` would make a build environment and call the backend three times. The shared
//! setup has installed the backend, so one call is enough here. That call needs no network.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use serde::Deserialize;

use super::venv::{Requirements, Venv, note, run};
use crate::model::{Hasher, IoContext, Result};
use crate::task::languages::python::manifest::{backend, declared_name};
use crate::task::languages::python::needs::{extras, package};
use crate::task::languages::python::read::toml::{self, at, strings};

/// The variables with which backends take a version in place of git's tags.
const VERSION_VARIABLES: [&str; 4] = [
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
];
/// In `.venv`: the digest of the files that were last built.
const BUILT: &str = "wfbench-built";

pub struct Packages {
    /// Folders, each with any extras in square brackets.
    pub targets: Vec<String>,
    pub version: Option<String>,
    /// Stay offline, and do nothing if no file has changed since the last build.
    pub is_rebuild: bool,
}

/// What `build_editable.py` writes.
#[derive(Deserialize)]
struct Built {
    /// `None` if the backend has no editable installs. The source is then just put on the path.
    wheel: Option<PathBuf>,
    /// The requirements that are not installed.
    missing: Vec<String>,
}

impl Packages {
    pub fn install(&self) -> Result<()> {
        let venv = Venv::open()?;
        let stamp = venv.root.join(BUILT);
        if self.is_rebuild && fs::read_to_string(&stamp).ok() == Some(self.digest()?) {
            return Ok(());
        }
        let scratch = tempfile::tempdir().cannot("create", "a temporary folder")?;
        let install =
            |wanted| Requirements { wanted, ..Requirements::default() }.install_into(&venv, &[]);
        let (mut wheels, mut wanted, mut own) = (Vec::new(), Vec::new(), Vec::new());
        for target in &self.targets {
            let manifest = fs::read_to_string(folder(target).join("pyproject.toml")).ok();
            let pyproject = toml::parse(manifest.as_deref());
            let call = |hook| self.call(&venv, target, &pyproject, hook, scratch.path());
            let built = call("build").or_else(|error| {
                // A backend may need more than the project has declared.
                let asked = if self.is_rebuild { None } else { call("requires").ok() };
                let wanted = asked.map(|it| it.missing).filter(|it| !it.is_empty()).ok_or(error)?;
                install(wanted)?;
                call("build")
            })?;
            let wheel_name =
                built.wheel.as_ref().and_then(|it| it.file_name()?.to_str()?.split('-').next());
            let name = wheel_name.map(package).or(declared_name(&pyproject));
            if let (None, Some(name)) = (&built.wheel, &name) {
                note(&format!(
                    "the backend of {name} has no editable install, so its folder is used"
                ));
                run(venv.installer("uninstall").arg(name))?;
            }
            own.extend(name);
            wheels.extend(built.wheel);
            wanted.extend(built.missing);
        }
        wanted.retain(|line| !self.is_rebuild && !own.contains(&package(line)));
        install(wanted)?;
        // This comes last, since a dependency may have brought a release of the project with it.
        if !wheels.is_empty() {
            let flags = ["--no-deps", "--force-reinstall"];
            run(venv.installer("install").args(flags).args(wheels))?;
        }
        fs::write(&stamp, self.digest()?).cannot("write", &stamp)
    }

    fn call(
        &self,
        venv: &Venv,
        target: &str,
        pyproject: &toml::Value,
        hook: &str,
        out: &Path,
    ) -> Result<Built> {
        let answer = out.join("answer.json");
        let request = serde_json::json!({
            "hook": hook,
            "backend": backend(pyproject),
            "backend_path": strings(at(pyproject, "build-system.backend-path")),
            "extras": extras(target),
            "answer": answer,
        });
        let mut python = venv.python();
        python.args(["-I", "-B", "-c", include_str!("build_editable.py"), &request.to_string()]);
        if let Some(version) = &self.version {
            python.envs(VERSION_VARIABLES.map(|name| (name, version)));
        }
        run(python.current_dir(folder(target)))?;
        serde_json::from_slice(&fs::read(&answer).cannot("read", &answer)?).cannot("read", &answer)
    }

    /// Covers every file, because a build may read any. Times would not show a deleted file.
    fn digest(&self) -> Result<String> {
        let mut hasher = Hasher::new("python build");
        for target in &self.targets {
            let mut walk = WalkBuilder::new(folder(target));
            walk.standard_filters(false).sort_by_file_name(Ord::cmp).filter_entry(|entry| {
                ![".git", ".venv", "__pycache__"].iter().any(|name| entry.file_name() == *name)
            });
            for file in walk.build().flatten().filter(|entry| entry.path().is_file()) {
                let path = file.path();
                hasher
                    .field(path.as_os_str().as_encoded_bytes())
                    .field(fs::read(path).cannot("read", path)?);
            }
        }
        Ok(hasher.finish().to_string())
    }
}

fn folder(target: &str) -> &Path {
    Path::new(target.split('[').next().unwrap_or(target))
}

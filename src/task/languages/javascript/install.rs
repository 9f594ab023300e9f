//! `wfbench guest test install-node-modules`: installs a project's dependencies, given only its
//! manifests.
//!
//! Old commits often have a lock file that is out of date, or a tool that can no longer be fetched or
//! compiled. The tests rarely need those, so the install goes on without them.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::manager::{Kind, Manager};
use crate::model::{Error, IoContext, Result, codes, pattern};
use crate::sys::disk;
use crate::task::runners::adapter::exit_code;

const MAX_RETRIES: usize = 5;
const INSTALL_SCRIPTS: [&str; 3] = ["preinstall", "install", "postinstall"];

/// The registry's answer that a package is gone for good. A network error must not cost a package.
static GONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b404\b|Not [fF]ound|No matching version|No candidates found|Couldn't find")
});
/// A version that names a repository or an address, and not a release in the registry.
static ELSEWHERE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:git|https?:|bitbucket:|ssh:|[\w-]+/[\w.-]+(?:#|$))"));

/// Returns the exit code.
pub fn install(manager: &Manager) -> Result<u8> {
    let mut manifests = Manifest::all_below(Path::new("."))?;
    let patches =
        manifests.iter().any(|it| it.json["scripts"].to_string().contains("patch-package"));
    // The project's own scripts need its source, which is not here.
    for manifest in &mut manifests {
        manifest.remove(&["scripts", "engines", "devEngines", "packageManager"])?;
    }
    let (kind, fetched) = (manager.kind, fetch(manager)?);
    let tool = Tool::new(kind, fetched.as_deref());
    let is_locked = kind.lock_files().iter().any(|name| Path::new(name).exists());
    let mut outcome = tool.install(is_locked)?;
    if outcome.code != 0 && is_locked {
        outcome = tool.install(false)?;
    }
    for _ in 0..MAX_RETRIES {
        if outcome.code == 0 || !leave_out_unfetchable(&mut manifests, &outcome.output)? {
            break;
        }
        outcome = tool.install(false)?;
    }
    if outcome.code != 0 {
        return Ok(outcome.code);
    }
    let programs = Path::new("node_modules/.bin");
    if patches && programs.join("patch-package").exists() {
        run(&mut Command::new(programs.join("patch-package")))?;
    }
    tool.run_install_scripts()?;
    // A new lock file would show in the agent's `git status`. Only yarn 2 and later needs one.
    for lock in kind.lock_files().iter().filter(|_| !is_locked && kind != Kind::Berry) {
        disk::remove(lock.as_ref())?;
    }
    if let Some(fetched) = fetched.filter(|_| !programs.join(kind.program()).exists()) {
        fs::create_dir_all(programs).cannot("create", programs)?;
        symlink(fetched, programs.join(kind.program())).cannot("write", programs)?;
    }
    Ok(0)
}

/// Installs the manager from npm into HOME. The machine's own may be missing or of another version, or
/// may be a shim that needs the network. If the version does not run on this Node, an older one is used.
fn fetch(manager: &Manager) -> Result<Option<PathBuf>> {
    let (package, fallback) = match manager.kind {
        Kind::Npm => return Ok(None),
        Kind::Pnpm => ("pnpm", "10"),
        Kind::Yarn => ("yarn", "1"),
        Kind::Berry => ("@yarnpkg/cli-dist", "4"),
    };
    let home = std::env::home_dir().unwrap_or_default();
    let program = home.join(".local/bin").join(manager.kind.program());
    if manager.kind == Kind::Pnpm {
        // Otherwise pnpm would fetch the version that the project names, each time that it starts.
        let folder = home.join(".config/pnpm");
        let settings = "manage-package-manager-versions=false\npackage-manager-strict=false\n";
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        fs::write(folder.join("rc"), settings).cannot("write", &folder)?;
    }
    let major = manager.version.split('.').next().unwrap_or(fallback);
    for version in [&manager.version, major, fallback] {
        let mut npm = Command::new("npm");
        npm.current_dir(&home).args(["install", "--global", "--no-audit", "--no-fund", "--prefix"]);
        npm.arg(home.join(".local")).arg(format!("{package}@{version}"));
        if run(&mut npm)?.code == 0 && run(Command::new(&program).arg("--version"))?.code == 0 {
            return Ok(Some(program));
        }
    }
    Err(Error::new(&codes::PREPARATION_FAILED, format!("cannot install {manager} from npm")))
}

struct Tool {
    kind: Kind,
    program: PathBuf,
}

impl Tool {
    fn new(kind: Kind, fetched: Option<&Path>) -> Self {
        Self { kind, program: fetched.unwrap_or("npm".as_ref()).to_owned() }
    }

    fn command(&self, arguments: &str) -> Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(arguments.split(' ')).envs(self.kind.env()).env("CI", "true");
        // This yarn does not read npm's settings.
        if self.kind == Kind::Berry && std::env::var_os("YARN_NPM_REGISTRY_SERVER").is_none() {
            let asked = Command::new("npm").args(["config", "get", "registry"]).output();
            let registry = asked.cannot("run", "npm")?.stdout;
            let registry = String::from_utf8_lossy(&registry);
            command.env("YARN_NPM_REGISTRY_SERVER", registry.trim().trim_end_matches('/'));
        }
        Ok(command)
    }

    /// Installs without running any script. Even if it is not `exact`, it follows the lock file where it
    /// can.
    fn install(&self, exact: bool) -> Result<Outcome> {
        const NPM: &str = "--ignore-scripts --no-audit --no-fund --no-engine-strict";
        let arguments = match (self.kind, exact) {
            (Kind::Npm, true) => format!("ci {NPM}"),
            // This accepts peer dependencies that conflict.
            (Kind::Npm, false) => format!("install {NPM} --force"),
            (Kind::Pnpm, _) => {
                let no = if exact { "" } else { "no-" };
                format!(
                    "install --ignore-scripts --{no}frozen-lockfile --config.engine-strict=false"
                )
            }
            (Kind::Yarn, _) => "install --ignore-scripts --non-interactive --no-progress".into(),
            (Kind::Berry, _) => "install --no-immutable --mode=skip-build".into(),
        };
        run(&mut self.command(&arguments)?)
    }

    /// These scripts fetch or compile the native parts of dependencies. A project that forbids them is
    /// obeyed, because its own manager runs them.
    fn run_install_scripts(&self) -> Result<()> {
        let rebuild = || match self.kind {
            Kind::Pnpm => self.command("rebuild --recursive"),
            _ => Self::new(Kind::Npm, None).command("rebuild"),
        };
        let is_forbidden =
            fs::read_to_string(".yarnrc").is_ok_and(|it| it.contains("ignore-scripts true"));
        if self.kind == Kind::Berry {
            // This yarn goes on after a script fails.
            return run(&mut self.command("install --no-immutable")?).map(drop);
        }
        let names = packages_with_install_scripts();
        if is_forbidden || names.is_empty() || run(&mut rebuild()?)?.code == 0 {
            return Ok(());
        }
        for name in names {
            if run(rebuild()?.arg(&name))?.code != 0 {
                let _ = writeln!(
                    io::stdout(),
                    "The install script of {name} failed, so that package may not work."
                );
            }
        }
        Ok(())
    }
}

fn packages_with_install_scripts() -> BTreeSet<String> {
    let installed = manifest_paths(Path::new("."), true).filter(|path| is_installed(path));
    let with_script = installed.filter_map(|path| {
        let json = Manifest::read(path.clone())?.json;
        let has_script = INSTALL_SCRIPTS.iter().any(|name| json["scripts"].get(name).is_some());
        let name = json["name"].as_str()?.to_owned();
        (has_script || path.with_file_name("binding.gyp").exists()).then_some(name)
    });
    with_script.collect()
}

/// Removes the development dependencies that `output` shows to be gone, or else those that do not come
/// from the registry. Returns whether there were any.
fn leave_out_unfetchable(manifests: &mut [Manifest], output: &str) -> Result<bool> {
    let complaints = output.lines().filter(|line| GONE.is_match(line));
    let complaints = Vec::from_iter(complaints).join("\n").replace("%2f", "/").replace("%2F", "/");
    let is_gone = |name: &str, _: &str| {
        let name = regex::escape(name);
        pattern(&format!(r#"(?:[ "']|//[^/ ]+/){name}(?:["'@:]|/-/| - )"#)).is_match(&complaints)
    };
    let is_elsewhere = |_: &str, version: &str| ELSEWHERE.is_match(version);
    for is_unfetchable in [&is_gone as &dyn Fn(&str, &str) -> bool, &is_elsewhere] {
        let mut has_removed = false;
        for manifest in manifests.iter_mut() {
            let Some(Value::Object(listed)) = manifest.json.get_mut("devDependencies") else {
                continue;
            };
            listed.retain(|name, version| {
                let goes = is_unfetchable(name, version.as_str().unwrap_or_default());
                if goes {
                    let _ = writeln!(
                        io::stdout(),
                        "Trying again without the development dependency {name}."
                    );
                }
                has_removed |= goes;
                !goes
            });
            manifest.save()?;
        }
        if has_removed {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A `package.json`. No task gets the edits, because a task's tree keeps its own manifests.
struct Manifest {
    path: PathBuf,
    json: Value,
}

impl Manifest {
    fn read(path: PathBuf) -> Option<Self> {
        let text = fs::read_to_string(&path).ok()?;
        Some(Self { json: serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?, path })
    }

    /// Fails in a tree that has source files, whose manifests must not be edited.
    fn all_below(root: &Path) -> Result<Vec<Self>> {
        if Path::new(crate::sandbox::WORKSPACE).join(".git").exists() {
            let message = "this helper edits the manifests, so it is only for `shared_setup`";
            return Err(Error::new(&codes::BAD_ARGUMENT, message));
        }
        Ok(manifest_paths(root, false).filter_map(Self::read).collect())
    }

    fn remove(&mut self, keys: &[&str]) -> Result<()> {
        if let Value::Object(fields) = &mut self.json {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        fs::write(&self.path, format!("{:#}\n", self.json)).cannot("write", &self.path)
    }
}

fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules")
}

fn manifest_paths(root: &Path, with_installed: bool) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).filter_entry(move |it| with_installed || !is_installed(it.path()));
    walk.build().flatten().map(|it| it.into_path()).filter(|path| path.ends_with("package.json"))
}

struct Outcome {
    code: u8,
    output: String,
}

/// Runs a command, and shows what it printed.
fn run(command: &mut Command) -> Result<Outcome> {
    let program = PathBuf::from(command.get_program());
    let ended = command.env("NO_COLOR", "1").output().cannot("run", program)?;
    let output = [ended.stdout, ended.stderr].concat();
    let _ = io::stdout().write_all(&output);
    Ok(Outcome { code: exit_code(ended.status), output: String::from_utf8_lossy(&output).into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_development_dependency_that_is_gone_or_not_in_the_registry_is_left_out() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let json = json!({"devDependencies": {"@a/gone": "1", "gone": "1", "fork": "me/fork#v1"}});
        let mut manifests = [Manifest { path: file.path().into(), json }];
        let mut left_after = |output| {
            let has_removed = leave_out_unfetchable(&mut manifests, output).unwrap();
            (has_removed, manifests[0].json["devDependencies"].as_object().unwrap().len())
        };
        assert_eq!(
            left_after("npm error 404 Not Found - GET https://r.test/@a%2fgone - no"),
            (true, 2)
        );
        assert_eq!(left_after("npm error code 128"), (true, 1));
        assert_eq!(left_after("ETIMEDOUT https://r.test/gone - retry"), (false, 1));
    }
}

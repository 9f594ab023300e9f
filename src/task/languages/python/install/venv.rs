//! Makes `.venv` and installs into it: with uv where that is installed, and otherwise with pip.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use super::index::UvSettings;
use crate::model::{Error, IoContext, Result, codes};
use crate::sandbox::host::which;
use crate::task::languages::python::needs::any_version;

/// Releases that install on a newer Python but do not run on it. Each row has a package, the
/// Python's minor version, and the package's first release that runs there. The newest come first.
const OLDEST_THAT_RUN: [(&str, u32, [u32; 3]); 5] = [
    ("pytest", 14, [8, 4, 0]),
    ("pytest", 12, [7, 4, 0]),
    ("pytest", 10, [6, 2, 5]),
    ("django", 12, [4, 2, 0]),
    ("django", 10, [2, 2, 0]),
];

#[derive(Debug, Default)]
pub struct Requirements {
    pub wanted: Vec<String>,
    /// The versions in the project's lock file.
    pub locked: Vec<String>,
    /// Limits that keep out releases which are newer than the commit.
    pub dated: Vec<String>,
    /// Options for a requirements file.
    pub options: Vec<String>,
}

impl Requirements {
    pub fn install(&self) -> Result<()> {
        let venv = Venv::open()?;
        // A new environment may have an old setuptools.
        self.install_into(&venv, &["--upgrade"])?;
        for (name, python, oldest) in OLDEST_THAT_RUN {
            let is_too_old = venv.version_of(name).is_some_and(|it| it[..] < oldest[..]);
            if venv.minor >= python && is_too_old {
                let wanted = format!("{name}~={}", oldest.map(|it| it.to_string()).join("."));
                note(&format!("Python 3.{} needs {wanted}", venv.minor));
                Self { wanted: vec![wanted], options: self.options.clone(), ..Self::default() }
                    .install_into(&venv, &[])?;
            }
        }
        Ok(())
    }

    /// Old versions may not install on this Python, so the limits are given up one by one.
    pub(super) fn install_into(&self, venv: &Venv, flags: &[&str]) -> Result<()> {
        let Self { wanted, locked, dated, options } = self;
        let loose: Vec<String> = wanted.iter().map(|line| any_version(line)).collect();
        let all_limits = [&locked[..], dated].concat();
        let attempts: [(&[String], &[String], &str); 5] = [
            (wanted, &all_limits, ""),
            (wanted, dated, "the locked versions do not install here, so they were ignored"),
            (wanted, &[], "the versions of the commit's day do not install here"),
            (&loose, dated, "the declared versions do not install here, so they were ignored"),
            (&loose, &[], "only the newest versions install here"),
        ];
        let scratch = tempfile::tempdir().cannot("create", "a temporary folder")?;
        let mut first_error = None;
        for (at, (lines, limits, remark)) in attempts.iter().enumerate() {
            if lines.is_empty() || attempts[..at].iter().any(|it| (it.0, it.1) == (lines, limits)) {
                continue;
            }
            let files = [("-r", [options, *lines].concat()), ("-c", limits.to_vec())];
            let mut command = venv.installer("install");
            for (flag, lines) in files {
                let file = scratch.path().join(format!("list{flag}.txt"));
                fs::write(&file, lines.join("\n")).cannot("write", &file)?;
                command.arg(flag).arg(file);
            }
            // Without bytecode, each run of the tests would compile the packages again.
            command.args(venv.uv.is_some().then_some("--compile-bytecode"));
            match run(command.args(flags)) {
                Ok(_) => {
                    first_error.inspect(|_| note(remark));
                    return Ok(());
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.map_or(Ok(()), Err)
    }
}

pub(super) struct Venv {
    pub root: PathBuf,
    /// The `11` of Python 3.11.
    minor: u32,
    uv: Option<(PathBuf, UvSettings)>,
}

impl Venv {
    /// The `.venv` of the working folder. It is made if it is missing.
    pub fn open() -> Result<Self> {
        let root = env::current_dir().cannot("find", "the working folder")?.join(".venv");
        let is_new = !root.join("bin/python").exists();
        if is_new {
            run(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&root))?;
        }
        let minor =
            |name: &String| name.strip_prefix("python3.")?.trim_end_matches('t').parse().ok();
        let minor = names_in(&root.join("lib")).iter().find_map(minor).unwrap_or_default();
        let venv = Self { root, minor, uv: which("uv").map(|uv| (uv, UvSettings::from_pip())) };
        if is_new {
            venv.add_pip()?;
        }
        Ok(venv)
    }

    /// Adds what `python3 -m venv` would. uv does that sooner, if the index has the packages.
    fn add_pip(&self) -> Result<()> {
        let seeds = &["pip", "setuptools<80"][..if self.minor < 12 { 2 } else { 1 }];
        if self.uv.is_none() || run(self.installer("install").args(seeds)).is_err() {
            run(Command::new("python3").args(["-m", "venv"]).arg(&self.root))?;
        }
        Ok(())
    }

    /// The environment's Python, as it runs once the environment is activated.
    pub fn python(&self) -> Command {
        let bin = self.root.join("bin");
        let mut command = Command::new(bin.join("python"));
        let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap_or_default());
        command.env("PATH", path).env("VIRTUAL_ENV", &self.root);
        command
    }

    /// `pip install` or `pip uninstall`.
    ///
    /// Nothing is cached. A cache would hold each package a second time. It could also hold a later
    /// release of the project itself, which the agent could read.
    pub fn installer(&self, verb: &str) -> Command {
        let mut command = self.python();
        if let Some((uv, settings)) = &self.uv {
            let python = command.get_program().to_owned();
            command = Command::new(uv);
            command.args(["pip", verb, "--no-cache", "--python"]).arg(python).envs(&settings.env);
            command.args(settings.flags.iter().filter(|_| verb == "install"));
        } else {
            command.args(["-m", "pip", verb, "--no-cache-dir", "--disable-pip-version-check"]);
            command.args((verb == "uninstall").then_some("--yes"));
        }
        // The project's own modules and settings must not reach the installer.
        command.arg("--quiet").current_dir("/").env_remove("PYTHONPATH");
        command
    }

    fn version_of(&self, package: &str) -> Option<Vec<u32>> {
        let folder = self.root.join(format!("lib/python3.{}/site-packages", self.minor));
        names_in(&folder).iter().find_map(|name| {
            let (name, version) = name.strip_suffix(".dist-info")?.split_once('-')?;
            let numbers = version.split('.').map(|it| it.parse().unwrap_or(0)).chain([0, 0]);
            name.eq_ignore_ascii_case(package).then(|| numbers.take(3).collect())
        })
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// If the command fails, the error holds what the command printed.
pub(super) fn run(command: &mut Command) -> Result<Output> {
    let output = command.output().cannot("run", command.get_program())?;
    if output.status.success() {
        return Ok(output);
    }
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Err(Error::new(&codes::PREPARATION_FAILED, printed.trim_end()))
}

pub(super) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

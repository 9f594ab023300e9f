//! `wfbench guest ROLE …`: what this binary does inside a sandbox, or as a cluster's job.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::agent::builtin::tool_loop;
use crate::model::{Exit, Result};
use crate::sandbox::inside::{init, mcp, renames};
use crate::task::languages::python::install::{Packages, Requirements};
use crate::task::languages::{cmake, ruby};
use crate::task::languages::{javascript, rust};
use crate::task::runners::Adapter;

/// Plays the role that the arguments name, or returns `None` for an ordinary command line.
/// This runs before the command-line parser, because every sandbox pays for the binary's start.
pub fn main() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    if args.next()? != "guest" {
        return None;
    }
    let role = args.next()?;
    let args: Vec<String> = args.map(|arg| arg.to_string_lossy().into_owned()).collect();
    Some(match role.to_str()? {
        "init" => init::main(),
        "mcp" => exit_code(mcp::main(&args)),
        "node" => crate::sweep::node::main(),
        "builtin" if args == ["--version"] => {
            println!("wfbench {}", env!("CARGO_PKG_VERSION"));
            ExitCode::SUCCESS
        }
        "builtin" => tool_loop::main(&args),
        "rename" => exit_code(renames::main(&args)),
        "test" => ExitCode::from(TestHelper::parse_from(args).run().unwrap_or_else(|error| {
            eprintln!("wfbench guest test: {error}");
            Exit::BadInput as u8
        })),
        _ => return None,
    })
}

fn exit_code(outcome: io::Result<()>) -> ExitCode {
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

// Suites contain these command lines, so they must not change.
/// Helpers for a task's own commands.
#[derive(Parser)]
#[command(bin_name = "wfbench guest test", no_binary_name = true)]
enum TestHelper {
    /// Run tests and write their results as JUnit. Exits 1 if one failed or none passed.
    Run {
        #[arg(value_parser = Adapter::named)]
        runner: &'static Adapter,
        /// The file to write.
        #[arg(long, value_name = "FILE")]
        junit: PathBuf,
        /// Add to the file, and start each test's name with this one.
        #[arg(long, value_name = "NAME")]
        part: Option<String>,
        /// The runner's usual command line.
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Replace the inline tests of Rust files with those at the same paths under DIR.
    SpliceRust { dir: PathBuf },
    /// Download and compile a Cargo project's dependencies, given only its manifests.
    BuildCargoDeps,
    /// Replace the tests that CMake scripts register with those at the same paths under DIR.
    SpliceCmake { dir: PathBuf },
    /// Install a Gemfile's gems. If their registry is out of reach, use the gems of this machine.
    InstallGems,
    /// Make `.venv` and install packages into it, with uv if that is installed.
    InstallPythonDeps {
        requirements: Vec<String>,
        /// Versions to prefer.
        #[arg(long, num_args = 1.., value_name = "REQUIREMENT")]
        locked: Vec<String>,
        /// Limits to keep even if the locked versions do not install.
        #[arg(long, num_args = 1.., value_name = "REQUIREMENT")]
        dated: Vec<String>,
        /// An option of a requirements file, such as `--extra-index-url URL`.
        #[arg(long)]
        option: Vec<String>,
    },
    /// Make editable installs in `.venv`, which must hold the projects' build backends.
    InstallPythonProject {
        #[arg(required = true, value_name = "FOLDER[EXTRAS]")]
        targets: Vec<String>,
        /// The version, for a backend that would read git's tags.
        #[arg(long)]
        version: Option<String>,
        /// Stay offline, and build only if a file has changed.
        #[arg(long)]
        rebuild: bool,
    },
    /// Install a JavaScript project's dependencies, given only its manifests.
    InstallNodeModules {
        /// npm, pnpm@VERSION or yarn@VERSION.
        manager: javascript::Manager,
    },
}

impl TestHelper {
    fn run(self) -> Result<u8> {
        match self {
            Self::Run { runner, junit, part, command } => {
                runner.run(&command, &junit, part.as_deref())
            }
            Self::SpliceRust { dir } => {
                for file in rust::splice_inline_tests(&dir)? {
                    eprintln!("{} is missing or is not valid Rust", file.display());
                }
                Ok(0)
            }
            Self::SpliceCmake { dir } => {
                for file in cmake::splice_registrations(&dir)? {
                    eprintln!("{} is missing or is not valid CMake", file.display());
                }
                Ok(0)
            }
            Self::InstallGems => ruby::install_gems(),
            Self::BuildCargoDeps => rust::build_dependencies(),
            Self::InstallPythonDeps { requirements: wanted, locked, dated, option: options } => {
                Requirements { wanted, locked, dated, options }.install().map(|()| 0)
            }
            Self::InstallPythonProject { targets, version, rebuild: is_rebuild } => {
                Packages { targets, version, is_rebuild }.install().map(|()| 0)
            }
            Self::InstallNodeModules { manager } => javascript::install(&manager),
        }
    }
}

//! `wfbench demo`.

use std::path::PathBuf;

use super::ending::conclude;
use super::flags::results_folder;
use crate::model::rule::Rule;
use crate::model::{Digest, Entry, Exit, FileSet, RelPath, Reporter, Result};
use crate::suite::{self, Document, Overrides, Purpose};
use crate::sweep::{self, Request, StartError};
use crate::sys::cache::Cache;
use crate::sys::{disk, git};

macro_rules! bundled {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../data/", $folder, "/", $path)))),*]
    };
}

/// Each file's path and text.
type Files = &'static [(&'static str, &'static str)];

const INSTRUCTIONS: Files = bundled!["demo":
    "suite.yaml",
    "script.json",
    "careful.md",
    "repo/CLAUDE.md",
    "repo/kit.sh",
    "repo/test.sh",
    "oracles/leap-century.sh",
    "oracles/negative-duration.sh",
    "oracles/no-extension.sh",
    "oracles/ordinal-teens.sh",
    "oracles/plural-es.sh",
    "oracles/signed-integer.sh",
    "oracles/slug-edges.sh",
    "oracles/upper-initials.sh",
];

const TRIGGERS: Files = bundled!["demo/triggers":
    "suite.yaml",
    "script.json",
    "commit-message/SKILL.md",
    "precise/release-notes/SKILL.md",
    "vague/release-notes/SKILL.md",
];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Example {
    /// Does one more sentence in CLAUDE.md help?
    Instructions,
    /// Does the skill fire when it should?
    Triggers,
}

/// Run a whole sweep on a bundled example. The model is scripted, so no key is needed
#[derive(clap::Args)]
pub struct Args {
    /// The question to answer
    #[arg(default_value = "instructions")]
    example: Example,
    /// The sweep folder to make [default: results/demo-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let (question, bundled) = match args.example {
        Example::Instructions => ("Does one more sentence in CLAUDE.md help?", INSTRUCTIONS),
        Example::Triggers => ("Which description makes the skill fire when it should?", TRIGGERS),
    };
    let files: FileSet =
        bundled.iter().map(|(path, text)| (RelPath::literal(path), Entry::file(text))).collect();
    let cache = Cache::open()?;
    let example =
        cache.get_or_build("demo", Digest::of_files(&files), "the demo's example", |folder| {
            files.iter().try_for_each(|(path, entry)| disk::put(folder, path, entry, (0, 0)))?;
            let tracked =
                files.keys().filter_map(|path| RelPath::new(path.strip_prefix("repo").ok()?).ok());
            match &tracked.collect::<Vec<_>>()[..] {
                [] => Ok(()),
                tracked => git::init_repository(&folder.join("repo"), tracked, []),
            }
        })?;
    let path = example.path.join("suite.yaml");
    let suite = suite::read(&Document::open(&path)?, &Overrides::default(), Purpose::Sweep)?;
    reporter.status(format!("{question} The suite that asks is {}", path.display()));

    let rule = Rule::new(&suite.arms[0].name, [&suite.arms[1].name], false);
    let mut request = Request::new(suite, args.out.unwrap_or_else(|| results_folder("demo")));
    request.rule = Some(rule);
    request.settings.workers = 2;
    super::stop_gracefully()?;
    conclude(&sweep::start(&request, reporter).map_err(StartError::into_error)?, reporter)
}

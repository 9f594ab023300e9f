//! Tries the commands on the newest commit, so that a wrong one fails in seconds and not after a
//! walk through the history.

use super::candidate::{Candidate, MiningSource};
use super::draft::DraftTask;
use super::history::History;
use super::journal::Record;
use super::output::SuiteFolder;
use super::reason::{Dropped, Reason, Stop};
use super::tester::Tester;
use crate::model::text::{counted, printable};
use crate::model::{Digest, Error, Result, codes};
use crate::task::languages::ci;
use crate::task::languages::project::{CommitFiles, quote};

/// The newest commit may be broken by itself, and so may one project of several. So mining gives up
/// only when this many of the newest candidates fail too, or all that have commands of their own.
const FALLBACKS: usize = 3;

/// A pinned install can name hundreds of packages. The suite has the whole command.
const SHOWN_CHARACTERS: usize = 400;

pub struct Trial<'a> {
    pub source: &'a MiningSource,
    pub output: &'a SuiteFolder,
    pub tester: &'a Tester,
    /// Any task that loads. The trial gives it a commit and commands.
    pub example: DraftTask,
}

/// A commit with its own tests and no hidden ones.
struct Attempt {
    task: DraftTask,
    /// The commands, each after the flag that replaces it.
    flags: String,
}

impl Trial<'_> {
    pub fn run(&self, tip: &str, history: History) -> Result<()> {
        let candidates = self.newest_candidates(history)?;
        // The files that a candidate changes say which of a repository's projects to test.
        let Some(newest) = candidates.first() else { return Ok(()) };
        let Some(first) = self.attempt(tip, newest)? else { return Ok(()) };
        let Some(failure) = self.failure_of(&first)? else { return Ok(()) };

        let mut tried = Vec::from_iter((newest.commit.id == tip).then(|| first.flags.clone()));
        for candidate in &candidates {
            let attempt = self.attempt(&candidate.commit.id, candidate)?;
            let Some(attempt) = attempt.filter(|it| !tried.contains(&it.flags)) else { continue };
            if self.failure_of(&attempt)?.is_none() {
                let (older, cause) = (candidate.commit.short_id(), cause(&failure));
                self.tester.reporter.warn(format!(
                    "the tests run at {older}, but at the newest commit {cause}:\n{}",
                    printable(&failure.detail)
                ));
                return Ok(());
            }
            tried.push(attempt.flags);
        }
        Err(self.refusal(tip, &failure)?)
    }

    fn newest_candidates(&self, mut history: History) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        while candidates.len() < FALLBACKS
            && let Some(commit) = history.next()?
        {
            match Candidate::new(self.source, &commit) {
                Ok(candidate) => candidates.push(candidate),
                Err(Stop::Dropped(_)) => {}
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        Ok(candidates)
    }

    /// `None` if the commit has no test command.
    fn attempt(&self, commit: &str, candidate: &Candidate) -> Result<Option<Attempt>> {
        let MiningSource { repo, commands, folder, .. } = self.source;
        let files = CommitFiles::read(repo, commit)?;
        let project = commands.project(&files, folder.as_ref(), &candidate.changed_paths());
        let Some(test) = project.test.clone() else { return Ok(None) };
        let steps = [
            ("--shared-setup", project.shared_setup.as_ref().map(|shared| &shared.command)),
            ("--setup", project.setup.as_ref()),
            ("--build", project.build.as_ref()),
            ("--test", Some(&test)),
        ];
        let flags = steps.iter().filter_map(|(flag, command)| Some(flag_line(flag, (*command)?)));
        let flags = flags.collect();
        let mut tests = candidate.test_sources();
        tests.retain(|path| files.paths.contains(*path));
        let task = DraftTask {
            id: format!("{commit:.7}"),
            rev: commit.to_owned(),
            commands: commands.for_task(project, &test, &tests),
            ..self.example.clone()
        };
        Ok(Some(Attempt { task, flags }))
    }

    fn failure_of(&self, Attempt { task, flags }: &Attempt) -> Result<Option<Dropped>> {
        let reporter = &self.tester.reporter;
        reporter.status(format!("Commands for commit {}:{flags}", task.id));
        let suite = self.output.load(task)?;
        let inputs = Digest::of_json(&(&suite.tasks, &suite.settings.sandbox, self.source.machine));
        if self.output.journal.working.contains(&inputs) {
            return Ok(None);
        }
        let tested = self.tester.prepare(&suite).and_then(|task| task.hidden_tests(b""));
        self.tester.cache().abandon(&task.id)?;
        let run = match tested {
            Ok(run) if run.passed.is_empty() => {
                return Ok(Some(Reason::ParentBroken.because(run.output)));
            }
            Ok(run) => run,
            Err(Stop::Dropped(why)) => return Ok(Some(why)),
            Err(Stop::Failed(error)) => return Err(error),
        };
        let (passed, failed, took) = (run.passed.len(), run.failed.len(), run.took);
        reporter.status(match task.commands.test.junit {
            Some(_) => {
                let passed = counted(passed, "test");
                format!("The commands work: {passed} passed and {failed} failed in {took:.1?}")
            }
            None => format!("The commands work: the test command passed in {took:.1?}"),
        });
        if failed > passed {
            reporter.warn(format!(
                "most tests fail at {}, so many commits may be dropped:\n{}",
                task.id,
                printable(&run.output)
            ));
        }
        self.output.journal.record(Record::Working(inputs)).map(|()| None)
    }

    fn refusal(&self, tip: &str, failure: &Dropped) -> Result<Error> {
        let (cause, output) = (cause(failure), printable(&failure.detail));
        let mut hint = match failure.reason {
            Reason::Timeout => "raise --timeout, or give a quicker command with --test. \
                {{tests}} in that command stands for the test files that a commit changes"
                .to_owned(),
            Reason::SetupFails => {
                format!("give the right command with {}", failed_step(&failure.detail))
            }
            _ => "give the right command with --test. If the tests lack a package or a build, \
                use --setup or --build. If they need a database or a variable, run `wfbench init` \
                and add it to the suite"
                .to_owned(),
        };
        let workflow = ci::test_and_install_lines(&CommitFiles::read(&self.source.repo, tip)?);
        if !workflow.is_empty() {
            hint += ". The repository's own CI runs:";
            hint.extend(workflow.iter().map(|line| format!("\n  {}", printable(line))));
        }
        let message = format!("at the newest commit, {tip:.7}, {cause}:\n{output}");
        Ok(Error::new(&codes::COMMANDS_FAIL, message).hint(hint))
    }
}

fn cause(failure: &Dropped) -> &'static str {
    match failure.reason {
        Reason::Timeout => "the tests do not finish in time",
        Reason::SetupFails => "the project cannot be set up",
        _ => "no test passes",
    }
}

/// The flag for the step that a message about a failed preparation names.
fn failed_step(message: &str) -> &'static str {
    let step = message.split_whitespace().find_map(|word| match word {
        "shared_setup" => Some("--shared-setup"),
        "setup" => Some("--setup"),
        "build" => Some("--build"),
        _ => None,
    });
    step.unwrap_or("--setup")
}

fn flag_line(flag: &str, command: &str) -> String {
    let word = printable(&quote(command)).into_owned();
    match word.char_indices().nth(SHOWN_CHARACTERS) {
        Some((cut, _)) => format!("\n  {flag} {}…", &word[..cut]),
        None => format!("\n  {flag} {word}"),
    }
}

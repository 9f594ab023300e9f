//! The commands in a repository's CI workflows. They show how its authors install and test it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::extension;
use super::project::CommitFiles;
use crate::model::{RelPath, pattern};

const GITLAB: &str = ".gitlab-ci.yml";

static TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:\b|py|unit|run|vi|nex|c)tests?\b|\b(?:tox|nox|jest|mocha|rspec|rake|check|verify)\b",
    )
});
static INSTALLS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:install|sync|npm ci|build|cmake|make)\b|^yarn(?: -|$)"));
/// Lines that only print, branch or move files, whatever words they hold.
static PLUMBING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:echo|printf|if|test|git|gh|mkdir|cp|mv|rm|ls|cat|curl)\b"));

/// One job of a GitHub or GitLab workflow.
#[derive(Debug)]
pub struct Job {
    pub steps: Vec<Step>,
}

#[derive(Debug, PartialEq)]
pub struct Step {
    /// Shell commands, one to a line. Expressions such as `${{ matrix.os }}` stay as they are.
    pub lines: Vec<String>,
    /// Where the step runs. This is empty at the top of the repository.
    pub folder: String,
    /// The variables of the workflow, the job and the step.
    pub env: BTreeMap<String, String>,
}

pub fn is_workflow(path: &RelPath) -> bool {
    let on_github = path.parent() == Some(Path::new(".github/workflows"));
    on_github && matches!(extension(path), "yml" | "yaml") || path.as_os_str() == GITLAB
}

/// Every job, with those named after tests first. A file that does not parse has none.
pub fn jobs(commit: &CommitFiles) -> Vec<Job> {
    let mut jobs = Vec::new();
    for (path, text) in commit.texts.iter().filter(|(path, _)| is_workflow(path)) {
        let Ok(workflow) = serde_saphyr::from_str::<Value>(text) else { continue };
        let on_gitlab = path.as_os_str() == GITLAB;
        let listed = if on_gitlab { &workflow } else { &workflow["jobs"] };
        for (name, job) in listed.as_object().into_iter().flatten() {
            let steps = if on_gitlab { gitlab(&workflow, job) } else { github(&workflow, job) };
            let rank = (!name.contains("test"), !path.to_string().contains("test"), name.len());
            jobs.push((rank, Job { steps }));
        }
    }
    jobs.sort_by_key(|(rank, _)| *rank);
    jobs.into_iter().map(|(_, job)| job).collect()
}

/// The lines that look like test and install commands, from the jobs that run tests. Each line is
/// given once, and the likeliest job comes first.
pub fn test_and_install_lines(commit: &CommitFiles) -> Vec<String> {
    let mut shown = Vec::new();
    for job in jobs(commit) {
        let lines = job.steps.iter().flat_map(|step| step.lines.iter().map(move |it| (step, it)));
        let lines: Vec<_> = lines.filter(|(_, line)| !PLUMBING.is_match(line)).collect();
        if !lines.iter().any(|(_, line)| TESTS.is_match(line)) {
            continue;
        }
        let telling = lines.iter().filter(|(_, it)| TESTS.is_match(it) || INSTALLS.is_match(it));
        shown.extend(telling.map(|(step, line)| match step.folder.as_str() {
            "" => (*line).clone(),
            folder => format!("cd {folder} && {line}"),
        }));
    }
    let mut seen = BTreeSet::new();
    shown.retain(|line| seen.insert(line.clone()));
    shown
}

fn github(workflow: &Value, job: &Value) -> Vec<Step> {
    let steps = job["steps"].as_array().into_iter().flatten();
    let step = |step: &Value| {
        let places = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
        let folder = places.iter().find_map(|it| it["working-directory"].as_str()).unwrap_or("");
        Step {
            lines: lines(&step["run"]),
            folder: RelPath::new(folder).map(|folder| folder.to_string()).unwrap_or_default(),
            env: variables(&[&workflow["env"], &job["env"], &step["env"]]),
        }
    };
    steps.map(step).filter(|step| !step.lines.is_empty()).collect()
}

fn gitlab(workflow: &Value, job: &Value) -> Vec<Step> {
    let extends = job["extends"].as_str().or(job["extends"][0].as_str()).unwrap_or_default();
    let places = [job, &workflow[extends], &workflow["default"], workflow];
    let script = |key| places.iter().find_map(|it| it.get(key)).map(lines).unwrap_or_default();
    if script("script").is_empty() {
        return Vec::new();
    }
    vec![Step {
        lines: [script("before_script"), script("script")].concat(),
        folder: String::new(),
        env: variables(&[workflow, &workflow[extends], job].map(|it| &it["variables"])),
    }]
}

fn lines(script: &Value) -> Vec<String> {
    if let Some(parts) = script.as_array() {
        return parts.iter().flat_map(lines).collect();
    }
    let joined = script.as_str().unwrap_or_default().replace("\\\n", " ");
    let lines = joined.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

/// A later table overrides an earlier one.
fn variables(tables: &[&Value]) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let entries = tables.iter().filter_map(|table| table.as_object()).flatten();
    entries.map(|(name, value)| (name.clone(), text(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::languages::project::tests::commit;

    const GITHUB: &str = "on: [push]\nenv: {A: 1, B: top}\njobs:\n  \
        docs: {steps: [{run: pip install sphinx}]}\n  \
        test:\n    defaults: {run: {working-directory: ./web}}\n    steps:\n      \
        - uses: actions/checkout@v4\n      \
        - run: |\n          # test it\n          echo test\n          npm ci \\\n            --quiet\n      \
        - {run: npm test, env: {B: step}}\n";

    #[test]
    fn only_the_jobs_that_test_are_shown() {
        let gitlab = "stages: [a]\nbefore_script: [bundle install]\nunit: {script: [rspec, date]}";
        let commit = commit(&[
            (".github/workflows/ci.yml", &GITHUB.replace('\n', "\r\n")),
            (".github/workflows/broken.yml", "jobs: ["),
            (GITLAB, gitlab),
        ]);
        assert_eq!(
            test_and_install_lines(&commit),
            ["cd web && npm ci --quiet", "cd web && npm test", "bundle install", "rspec"]
        );
    }

    #[test]
    fn a_step_has_the_variables_of_its_workflow() {
        let jobs = jobs(&commit(&[(".github/workflows/ci.yaml", GITHUB)]));
        let env: Vec<_> = jobs[0].steps[1].env.iter().map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(env, ["A=1", "B=step"]);
    }
}

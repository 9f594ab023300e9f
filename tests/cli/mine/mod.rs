//! `mine` and `init`, on small generated histories.

mod cmake;
mod describe;
mod fair;
mod history;
mod init;
mod jvm;
mod python;
mod ruby;
mod runners;
mod suite;

use crate::support::{Outcome, World};

/// A repository whose tests are shell scripts, for all that does not depend on a runner.
const SHELL_TESTS: &str = "--test 'for t in tests/*.sh; do sh -e $t || exit 1; done'";

struct History(World);

impl History {
    fn new(files: &[(&str, &str)]) -> Self {
        let history = Self(World::new());
        history.commit("Start", files);
        history
    }

    /// With one passing test, in the form that `SHELL_TESTS` runs.
    fn shell() -> Self {
        Self::new(&[("lib.sh", "one=1\n"), ("tests/one.sh", ". ./lib.sh; [ $one = 1 ]\n")])
    }

    /// An empty text removes the file.
    fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        for (path, text) in files {
            let path = self.0.write(format!("repo/{path}"), text);
            if text.is_empty() {
                std::fs::remove_file(path).unwrap();
            }
        }
        self.0.commit("repo", message)
    }

    /// Commits a script that sets `name`, and its test.
    fn add_setting(&self, name: &str, message: &str) -> String {
        let test = format!("[ -f {name}.sh ]; . ./{name}.sh; [ ${name} = on ]\n");
        let code = format!("{name}=on\n");
        self.commit(
            message,
            &[(&format!("{name}.sh"), &code), (&format!("tests/{name}.sh"), &test)],
        )
    }

    /// Most histories here have short titles, which are beside the point of their tests.
    fn mine(&self, flags: &str) -> Outcome {
        self.0.wfbench(&format!("mine repo --out bench --keep-thin {flags}"))
    }

    fn suite(&self) -> String {
        self.0.read("bench/suite.yaml")
    }

    /// The ids in the suite, without their hashes.
    fn tasks(&self) -> Vec<String> {
        let suite = self.suite();
        let ids = suite.lines().filter_map(|line| line.strip_prefix("  - id: ")?.split(' ').next());
        ids.map(|id| id.rsplit_once('-').map_or(id, |(slug, _)| slug).to_owned()).collect()
    }

    /// Each task's `must_pass`.
    fn must_pass(&self) -> Vec<Vec<String>> {
        let suite = self.suite();
        let names = |list: &str| {
            let items = list.lines().map_while(|line| line.strip_prefix("        - "));
            items.map(|name| name.trim_matches('\'').to_owned()).collect()
        };
        suite.split("must_pass:\n").skip(1).map(names).collect()
    }

    /// `reason subject` for each dropped commit.
    fn dropped(&self) -> Vec<String> {
        let listing = self.0.read("bench/dropped.txt");
        let commits = listing.lines().filter(|line| !line.starts_with(' '));
        commits.map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")).collect()
    }

    /// Runs each shell command as an arm's agent on the mined tasks, and says which arms solved one.
    fn solved_by(&self, agents: &[(&str, &str)]) -> Vec<String> {
        let arm = |(name, command): &(&str, &str)| {
            format!("  {name}: {{agent: {{command: {}}}}}\n", serde_json::json!(command))
        };
        let arms: String = agents.iter().map(arm).collect();
        self.0.write("bench/suite.yaml", format!("{}arms:\n{arms}", self.suite()));
        self.0.wfbench("run --tasks bench/suite.yaml --out out --runs 1").exits(0);
        let solved = self.0.rows("out").into_iter().filter(|row| row["resolved"] == true);
        solved.map(|row| row["arm"].as_str().unwrap().to_owned()).collect()
    }
}

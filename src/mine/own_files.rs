//! A suite may be committed to the repository that it was mined from. Its files must then not
//! disturb the project's tools, or be taken for the project's code and tests.

pub const SUITE_FILE: &str = "suite.yaml";
pub const JOURNAL: &str = "mining.jsonl";
pub const LISTING: &str = "dropped.txt";
pub const SOLUTIONS: &str = "solutions";

/// Ends the name of each stored test, so that no runner, compiler or linter picks that test up.
pub const HIDDEN_ENDING: &str = ".hidden";

/// For a folder of oracles or solutions. Without these, the project's own rules could keep a file
/// out of a commit, or change its line endings.
pub const GIT_RULES: [(&str, &str); 2] = [(".gitignore", "!*\n"), (".gitattributes", "* -text\n")];

use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::domain::Entry;

/// A repository, and its commit after `script`, which may call `put PATH TEXT`.
struct Project(TempDir, String);

impl Project {
    fn new(script: &str) -> Self {
        let mut project = Self(TempDir::new().unwrap(), String::new());
        project.1 = project.sh(&format!("git init -q; {script}; commit; git rev-parse HEAD"));
        project
    }

    fn sh(&self, script: &str) -> String {
        let helpers = r#"put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" > "$1"; }
            commit() { git add -A; git -c user.name=T -c user.email=t@example.invalid commit -qm Next; }"#;
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{helpers}\n{script}")]).current_dir(self.0.path());
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// `+path` for a file, `path->target` for a link and `-path` for a removal.
    fn changes(&self, source: &ConfigSource) -> String {
        let show = |(path, entry)| match entry {
            Some(Entry::File { .. }) => format!("+{path}"),
            Some(Entry::Symlink(target)) => format!("{path}->{}", target.display()),
            None => format!("-{path}"),
        };
        let changes = changes(source, self.0.path(), &self.1).unwrap();
        changes.into_iter().map(show).collect::<Vec<_>>().join(" ")
    }

    fn after(&self, script: &str) -> String {
        self.sh(script);
        self.changes(&from(ConfigFrom::Worktree))
    }
}

fn from(from: ConfigFrom) -> ConfigSource {
    ConfigSource { from, ..ConfigSource::default() }
}

#[test]
fn none_removes_every_agents_files_at_any_depth_but_not_what_they_import() {
    let project = Project::new(
        "put CLAUDE.md '@docs/style.md @a/lib.py'; put docs/style.md x; put a/lib.py x; put a/b/AGENTS.md x
         put GEMINI.md x; put .mcp.json {}; put opencode.json {}; put a/.codex/config.toml ''",
    );
    assert_eq!(
        project.changes(&from(ConfigFrom::None)),
        "-.mcp.json -CLAUDE.md -GEMINI.md -a/.codex/config.toml -a/b/AGENTS.md -opencode.json"
    );
    assert_eq!(project.changes(&from(ConfigFrom::Task)), "");
}

#[test]
fn the_working_tree_gives_its_edits_additions_and_removals() {
    let project =
        Project::new("put CLAUDE.md old; put AGENTS.md same; put GEMINI.md x; put lib.py old");
    let changes = project
        .after("put CLAUDE.md new; rm GEMINI.md; put .claude/skills/a/SKILL.md x; put lib.py new");
    assert_eq!(changes, "+.claude/skills/a/SKILL.md +CLAUDE.md -GEMINI.md");
}

#[test]
fn a_revision_gives_what_was_committed_there() {
    let project = Project::new("put CLAUDE.md old");
    project.sh("git mv CLAUDE.md AGENTS.md; commit; put GEMINI.md uncommitted");
    assert_eq!(project.changes(&from(ConfigFrom::Rev("HEAD".into()))), "+AGENTS.md -CLAUDE.md");
    let error = changes(&from(ConfigFrom::Rev("nowhere".into())), project.0.path(), &project.1);
    assert!(error.unwrap_err().message.contains("\"nowhere\" is not a commit"));
}

#[test]
fn imports_bring_guidance_but_never_todays_source() {
    let project = Project::new("put lib.py bug; put README.md old; put docs/style.md old");
    let changes = project.after(
        "put CLAUDE.md 'See @docs/style.md, @lib.py and @README.md. Not `@docs/code.md`, @../out.md or @docs'
         put docs/style.md '@more/rules.md'; put docs/more/rules.md '@../style.md'; put docs/code.md x
         put lib.py fixed; put README.md new",
    );
    assert_eq!(changes, "+CLAUDE.md +docs/more/rules.md +docs/style.md");
}

#[test]
fn links_inside_the_repository_are_kept_with_their_targets() {
    let project = Project::new("put skills/old/SKILL.md x; put CLAUDE.md x");
    let changes = project.after(
        r#"rm -r skills CLAUDE.md; put skills/new/SKILL.md x; put real/guide x; mkdir .claude sub
           ln -s ../skills .claude/skills; ln -s real alias; ln -s alias/guide CLAUDE.md
           ln -s "$PWD/CLAUDE.md" sub/AGENTS.md; ln -s ../elsewhere GEMINI.md"#,
    );
    assert_eq!(
        changes,
        ".claude/skills->../skills CLAUDE.md->alias/guide alias->real +real/guide \
         +skills/new/SKILL.md -skills/old/SKILL.md sub/AGENTS.md->../CLAUDE.md"
    );
}

#[test]
fn a_hook_brings_its_script_but_not_the_tests_that_it_runs() {
    let project = Project::new("put lib.py x");
    let changes = project.after(
        r#"put .claude/settings.json '{"hooks": {"Stop": [{"hooks": [
               {"command": "bash \"$CLAUDE_PROJECT_DIR\"/tools/start.sh"}, {"command": "pytest test_new.py"}]}]}}'
           put tools/start.sh x; put test_new.py x"#,
    );
    assert_eq!(changes, "+.claude/settings.json +tools/start.sh");
}

#[test]
fn personal_and_ignored_files_stay_out_unless_they_are_named() {
    let project = Project::new("put .gitignore 'deps/\nAGENTS.md'");
    let changes = project.after(
        "put CLAUDE.local.md x; put .claude/settings.local.json {}; put .gemini/.env KEY=x
         put deps/a/CLAUDE.md x; put AGENTS.md x; put prompts/a.j2 x",
    );
    assert_eq!(changes, "");
    let paths = ["AGENTS.md", "prompts"].map(RelPath::literal).into();
    let named = ConfigSource { paths, ..from(ConfigFrom::Worktree) };
    assert_eq!(project.changes(&named), "+AGENTS.md +prompts/a.j2");
}

#[test]
fn another_repository_can_supply_the_configuration() {
    let (project, other) =
        (Project::new("put CLAUDE.md x"), Project::new("put AGENTS.md x; put lib.py x"));
    let source = ConfigSource { repo: Some(other.0.path().into()), ..from(ConfigFrom::Worktree) };
    assert_eq!(project.changes(&source), "+AGENTS.md -CLAUDE.md");
}

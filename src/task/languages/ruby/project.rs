//! Finds the commands that install and test a Ruby project.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::test_task::TestTask;
use crate::model::{RelPath, pattern};
use crate::suite::{Env, SharedSetup};
use crate::task::languages::project::{Dependencies, Folder, Project};
use crate::task::languages::{extension, file_name};

const INSTALL: &str = "wfbench guest test install-gems";

/// Captures the method, the gem's name and the rest of the line.
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^\s*(gem|\w+\.add_\w*dependency)[ (]+(?:["']|%q[<{])([\w.-]+).(.*)"#)
});
/// A manifest is a program. These are the ways in which it uses other files.
static READS_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^[^#\n]*\b(?:require|load\b|eval|path:|:path\b|file:|(?:File|IO)\.(?:read|foreach|open)).*",
    )
});

pub fn files_to_read<'a>(paths: &[&'a RelPath]) -> Vec<&'a RelPath> {
    let is_read = |path: &&RelPath| is_manifest(path) || file_name(path) == "Rakefile";
    paths.iter().copied().filter(is_read).collect()
}

fn is_manifest(path: &Path) -> bool {
    file_name(path) == "Gemfile" || extension(path) == "gemspec"
}

pub fn detect(folder: &Folder) -> Option<Project> {
    let has_gemspec = manifests(folder).next().is_some();
    (has_gemspec || folder.has("Rakefile")).then(|| guess(folder))?
}

pub fn guess(folder: &Folder) -> Option<Project> {
    let rakefile = folder.text("Rakefile").unwrap_or_default();
    let manifests: String = manifests(folder).flat_map(|text| [text, "\n"]).collect();
    let test = if uses_rspec(folder, &manifests, rakefile) {
        "rspec".to_owned()
    } else {
        TestTask::find(folder, rakefile)?.command()
    };
    let is_bundled = folder.has("Gemfile");
    let run = |command: &str| {
        folder.command(&if is_bundled { format!("bundle exec {command}") } else { command.into() })
    };
    let install = is_bundled.then(|| folder.command(INSTALL));
    let needs_tree = READS_FILE.find_iter(&manifests).any(|line| !is_version_only(line.as_str()));
    let (shared, setup) = if needs_tree { (None, install) } else { (install, None) };
    Some(Project {
        tool: "ruby",
        test: Some(run(&test)),
        shared_setup: shared.map(|command| SharedSetup { command, files: bundler_inputs(folder) }),
        setup,
        build: rakefile.contains("ExtensionTask").then(|| run("rake compile")),
        // Without this, a plain `ruby` would load its own copy of a default gem.
        env: Env::from([("RUBYLIB".to_owned(), folder.sandbox_path("lib"))]),
        dependencies: dependencies(&manifests),
        ..Project::default()
    })
}

/// The text of the Gemfile and of each gemspec in the folder itself.
fn manifests<'a>(folder: &Folder<'a>) -> impl Iterator<Item = &'a str> {
    let is_own = |path: &RelPath| path.parent() == Some(folder.path) && is_manifest(path);
    let texts = folder.commit.texts.iter().filter(move |(path, _)| is_own(path));
    texts.map(|(_, text)| text.as_str())
}

/// minitest's specs may be in `spec` too.
fn uses_rspec(folder: &Folder, manifests: &str, rakefile: &str) -> bool {
    let specs = folder.path.join("spec");
    let is_spec =
        |path: &RelPath| path.starts_with(&specs) && file_name(path).ends_with("_spec.rb");
    let names = |word| manifests.contains(word) || rakefile.contains(word);
    folder.files().any(is_spec)
        && (folder.has(".rspec") || names("rspec") || !names("minitest") && !names("TestTask"))
}

fn is_version_only(line: &str) -> bool {
    line.trim_end_matches(['"', '\'', ')', '\r']).trim_end_matches(".rb").ends_with("/version")
}

fn bundler_inputs(folder: &Folder) -> Vec<RelPath> {
    let is_input = |path: &&RelPath| {
        is_manifest(path)
            || ["Gemfile.lock", "version.rb"].contains(&file_name(path))
            || path.ends_with(".bundle/config")
            || path.starts_with(folder.path.join("vendor/cache"))
    };
    folder.files().filter(is_input).cloned().collect()
}

fn dependencies(manifests: &str) -> Dependencies {
    let mut dependencies = Dependencies::default();
    for found in DEPENDENCY.captures_iter(manifests) {
        let (_, [method, name, rest]) = found.extract();
        if method != "gem" && !method.contains("development") {
            dependencies.required.insert(name.to_owned());
        }
        let versions = rest.split(['"', '\'']).skip(1).step_by(2);
        let words: Vec<&str> = [name].into_iter().chain(versions).collect();
        dependencies.declared.insert(words.join(" "));
    }
    dependencies
}

#[cfg(test)]
mod tests {
    use crate::task::languages::project::tests::project;

    #[test]
    fn gems_are_shared_unless_a_manifest_reads_the_tree() {
        for (gemspec, is_shared) in [
            ("require_relative 'lib/a/version'\n# require 'x'", true),
            ("s.version = File.read('lib/a.rb')[/[0-9.]+/]", false),
            ("require 'a'", false),
        ] {
            let files = [("Gemfile", "gemspec"), ("a.gemspec", gemspec), ("spec/a_spec.rb", "")];
            let project = project(&files);
            assert_eq!(project.test.unwrap(), "bundle exec rspec");
            assert_eq!(project.shared_setup.is_some(), is_shared, "{gemspec}");
            assert_eq!(project.setup.is_some(), !is_shared);
        }
    }

    #[test]
    fn only_the_gemspecs_runtime_gems_are_required() {
        let gemspec = "s.add_dependency 'rack', '>= 2'\ns.add_development_dependency(\"rake\")";
        let files = [("Gemfile", "gem 'pry'"), ("a.gemspec", gemspec), ("test/a_test.rb", "")];
        let dependencies = project(&files).dependencies;
        assert_eq!(Vec::from_iter(dependencies.required), ["rack"]);
        assert_eq!(Vec::from_iter(dependencies.declared), ["pry", "rack >= 2", "rake"]);
    }
}

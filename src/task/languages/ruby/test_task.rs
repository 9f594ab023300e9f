//! How a project loads its minitest or test-unit files, as its `Rake::TestTask` says.
//!
//! `rake test` itself would also load the Rakefile's other gems, and run the tasks that it lists.

use std::sync::LazyLock;

use globset::Glob;
use regex::Regex;

use crate::model::pattern;
use crate::task::languages::project::{Folder, quote};

const USUAL_FILES: [&str; 5] = [
    "test/**/*_test.rb",
    "test/**/test_*.rb",
    "test/**/spec_*.rb",
    "test/**/*_spec.rb",
    "spec/**/*_spec.rb",
];

/// The first task's block, up to the `end` or the brace that closes it.
static TASK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)^[^#\n]*TestTask\.(?:new|create).*?(?:^\s*end\b|\}\s*$|\z)"));
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^[^#\n]*?\w\.(libs|ruby_opts|pattern|test_files|test_globs)\b(.*)")
});
/// A string that interpolates nothing, or a list of words.
static STRINGS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""([^"]*)"|'([^']*)'|%w[\[(]([^\])]*)[\])]"#));

pub struct TestTask {
    libs: Vec<String>,
    /// The files that `-r` names.
    preloads: Vec<String>,
    globs: Vec<String>,
}

impl TestTask {
    /// `None` if the folder has no test file.
    pub fn find(folder: &Folder, rakefile: &str) -> Option<Self> {
        let block = TASK.find(rakefile).map_or("", |block| block.as_str());
        let setting = |names: &[&str]| -> Vec<String> {
            let lines = SETTING.captures_iter(block).filter(|found| names.contains(&&found[1]));
            lines.flat_map(|found| words(&found[2])).collect()
        };
        let matches_file = |glob: &String| {
            Glob::new(glob).map(|glob| glob.compile_matcher()).is_ok_and(|glob| {
                let mut files = folder.files().filter_map(|it| it.strip_prefix(folder.path).ok());
                files.any(|file| glob.is_match(file))
            })
        };
        let mut globs = setting(&["pattern", "test_files", "test_globs"]);
        globs.retain(|glob| glob.contains('*') && matches_file(glob));
        if globs.is_empty() {
            globs = USUAL_FILES.map(String::from).into_iter().filter(matches_file).collect();
        }
        let tests = if globs.first()?.starts_with("spec/") { "spec" } else { "test" };
        let mut libs = vec!["lib".to_owned(), tests.to_owned()];
        for lib in setting(&["libs"]) {
            if !libs.contains(&lib) {
                libs.push(lib);
            }
        }
        let options = setting(&["ruby_opts"]).join(" ").replace("-r ", "-r");
        let preloads = options.split(' ').filter_map(|option| option.strip_prefix("-r"));
        // In Ruby 1.8, `-rubygems` loaded a file of that odd name.
        let preloads = preloads.filter(|file| *file != "ubygems").map(String::from).collect();
        Some(Self { libs, preloads, globs })
    }

    /// The preloads are required like test files. If one lacks a gem, the tests that can do without
    /// that gem still run.
    pub fn command(&self) -> String {
        let libs: Vec<String> = self.libs.iter().map(|lib| quote(&format!("-I{lib}"))).collect();
        let preloads: String = self.preloads.iter().map(|it| format!("require {it:?}; ")).collect();
        let globs: Vec<String> = self.globs.iter().map(|glob| format!("{glob:?}")).collect();
        let files =
            format!("Dir[{}].sort.each {{ |file| require \"./#{{file}}\" }}", globs.join(", "));
        format!("ruby {} -e {}", libs.join(" "), quote(&(preloads + &files)))
    }
}

fn words(code: &str) -> Vec<String> {
    let strings = STRINGS.captures_iter(code).map(|found| found.extract::<1>().1[0]);
    let plain = strings.filter(|text| !text.contains("#{"));
    plain.flat_map(str::split_whitespace).map(|it| it.trim_start_matches("./").to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use crate::task::languages::project::tests::project;

    #[test]
    fn the_rakefile_says_what_to_load() {
        let rakefile = "# Rake::TestTask.new { |t| t.libs << 'old' }\r\nRake::TestTask.new do |t|\r\n\
                        t.libs += %w[test test/lib]\r\n t.ruby_opts << '-w -r helper'\r\n\
                        t.test_files = FileList[\"test/tc_*.rb\", 'gone/*.rb']\r\nend\r\nx.libs << 'no'";
        let files = [("Rakefile", rakefile), ("test/tc_a.rb", ""), ("test/a_test.rb", "")];
        assert_eq!(
            project(&files).test.unwrap(),
            "ruby -Ilib -Itest -Itest/lib -e \
             'require \"helper\"; Dir[\"test/tc_*.rb\"].sort.each { |file| require \"./#{file}\" }'"
        );
    }

    #[test]
    fn the_usual_names_need_no_rakefile() {
        let test = project(&[("test/models/a_test.rb", "")]).test.unwrap();
        assert!(test.starts_with("ruby -Ilib -Itest -e 'Dir[\"test/**/*_test.rb\"]"), "{test}");
    }
}

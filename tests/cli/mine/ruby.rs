//! Ruby's three test frameworks, from Debian's packages.

use std::net::TcpListener;

use super::History;

const MESSAGE: &str = "Keep the sign of a sum, which came back positive for two negative numbers";

/// Mines a fix to `lib/{gem}.rb`. `case` holds `NAME`, `ARGS` and `SUM`.
fn mine(gem: &str, start: &[(&str, &str)], file: &str, head: &str, case: &str) -> History {
    let cases = [("wrong", "1, 1", "3"), ("small", "1, 2", "3"), ("negative", "-1, -2", "-3")];
    let cases = cases.map(|(name, args, sum)| {
        case.replace("NAME", name).replace("ARGS", args).replace("SUM", sum) + "\n"
    });
    let tests = |count: usize| format!("require '{gem}'\n{head}\n{}end\n", cases[..count].concat());
    let code = format!("lib/{gem}.rb");
    let old = [(&*code, "def sum(a, b)\n  (a + b).abs\nend\n"), (file, &tests(2))];
    let history = History::new(&[start, &old].concat());
    history.commit(MESSAGE, &[(&code, "def sum(a, b)\n  a + b\nend\n"), (file, &tests(3))]);
    history.mine("").exits(0);
    history
}

#[test]
fn minitest_runs_in_the_bundle_and_a_file_that_cannot_load_stops_no_other() {
    let start =
        [("Gemfile", "gem 'minitest'\n"), ("test/a_test.rb", "require 'a_gem_that_nobody_has'\n")];
    let head = "require 'minitest/autorun'\nraise unless defined?(Bundler)\n\
                describe 'sum' do\nit('waits') { skip }";
    let case = "it('is NAME') { assert_equal(SUM, sum(ARGS)) }";
    let history = mine("calc", &start, "test/sum_test.rb", head, case);
    assert_eq!(history.must_pass(), [["sum.is negative", "sum.is small"]]);
}

#[test]
fn rspec_uses_the_hosts_gems_if_the_registry_is_out_of_reach() {
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let gemfile =
        format!("source 'http://{}'\ngem 'rspec'\ngem 'absent'\n", registry.local_addr().unwrap());
    std::thread::spawn(move || registry.incoming().for_each(drop));
    let start = [
        ("Gemfile", gemfile.as_str()),
        (".rspec", "--fail-fast\n"),
        ("spec/a_spec.rb", "require 'a_gem_that_nobody_has'\n"),
    ];
    let head = "require 'bundler/setup'\ndescribe 'sum' do\nit 'waits'\nit { expect(1).to be 1 }";
    let case = "it('is NAME') { expect(sum(ARGS)).to eq(SUM) }";
    let history = mine("calc", &start, "spec/sum_spec.rb", head, case);
    assert_eq!(history.must_pass(), [["sum.is negative", "sum.1:2", "sum.is small"]]);
}

#[test]
fn test_unit_never_tests_rubys_own_copy_of_a_default_gem() {
    let rakefile = "Rake::TestTask.new do |t|\n  t.libs << 'test/lib'\n  t.ruby_opts << '-rhelper'\n\
                    t.pattern = 'test/tc_*.rb'\nend\n";
    let start = [
        ("Rakefile", rakefile),
        ("ostruct.gemspec", "# A default gem.\n"),
        ("test/lib/helper.rb", "require 'test/unit'\nrequire 'a_gem_that_nobody_has'\n"),
    ];
    let head = "Dir['lib/more.rb'].each { |file| load file }\n\
                class Sum < Test::Unit::TestCase\ndef test_waits; omit; end";
    let case = "def test_NAME; assert_equal(SUM, sum(ARGS)); end";
    let history = mine("ostruct", &start, "test/tc_sum.rb", head, case);
    assert_eq!(history.must_pass(), [["Sum.test_negative", "Sum.test_small"]]);
    let fix = "echo 'def sum(a, b) a + b end' > lib/more.rb";
    let agents = [("right", fix), ("installed", &format!("{fix}; rm lib/ostruct.rb"))];
    assert_eq!(history.solved_by(&agents), ["right"]);
}

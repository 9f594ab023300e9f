//! Tells the tests that will be the same on another day and another machine from the others.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, tz::Offset};
use regex::Regex;

use crate::model::pattern;

/// The parts of a test's name that may have come from the machine or the moment.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) \b\d{1,2}:\d\d:\d\d | (?:\b|_)1\d{9}(?:\d{3}){0,3}\b            # times
        | 0x[0-9a-f]{6,} | @[0-9a-f]{6,8}\b | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}   # addresses and ids
        | (?:localhost|127\.0\.0\.1):\d{4,5} | \(line\ \d+\) | \b\d+(?:\.\d+)?\ ?ms\)
        | \B/(?:tmp|var|home|root|usr|opt|nix|run|proc|mnt|srv)/[\w.-]+
        | (?:python|pypy|node|go|rustc|ruby|java|jdk|gcc|clang|linux)[\ _-]?v?\d+\.\d+
        | \b(?:x86_64|amd64|aarch64|arm64)\b",
    )
});

/// A shell command that gives the second run of the tests another time zone, in which the date
/// differs too. A suite's own `TZ` stays. Hash seeds are random in each run as it is.
pub fn other_machine(now: Timestamp) -> &'static str {
    match Offset::UTC.to_datetime(now).hour() {
        ..11 => "export TZ=${TZ:-Etc/GMT+12}",
        _ => "export TZ=${TZ:-Etc/GMT-14}",
    }
}

/// Judges the names of tests.
pub struct Steadiness {
    /// A value that is written in a test's source is the same everywhere.
    sources: String,
    /// The dates around now, as programs write them.
    dates: Vec<String>,
}

impl Steadiness {
    pub fn new(sources: String, now: Timestamp) -> Self {
        let formats = [
            "%Y-%m-%d",
            "%Y%m%d",
            "%Y/%m/%d",
            "%Y_%m_%d",
            "%Y, %-m, %-d",
            "%-m/%-d/%Y",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%b %d %Y",
            "%b %-d, %Y",
            "%B %-d, %Y",
            "%-d %b %Y",
            "%-d %B %Y",
        ];
        let days = (-31..=31).map(|days| now + SignedDuration::from_hours(24 * days));
        let dates = days.flat_map(|day| formats.map(|format| day.strftime(format).to_string()));
        Self { sources, dates: dates.collect() }
    }

    pub fn is_steady(&self, name: &str) -> bool {
        if !name.contains(|c: char| c.is_ascii_digit() || c == '/') {
            return true;
        }
        let dates = self.dates.iter().map(String::as_str).filter(|date| name.contains(date));
        let mut doubtful = VARYING.find_iter(name).map(|found| found.as_str()).chain(dates);
        doubtful.all(|part| self.sources.contains(part.trim_start_matches('_')))
    }
}

/// Whether a test's own name says that it measures time. A busy machine fails such a test.
pub fn is_timed(name: &str) -> bool {
    static TIMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)performance|benchmark|elapsed|(?:\b|_)(?:perf|timing|too.slow)(?:\b|_)")
    });
    TIMED.is_match(name.rsplit(['.', ':', '>']).next().unwrap_or(name))
}

/// How tests ask for the number of cores, as a pattern for `git grep -E`.
pub const COUNTS_CORES: &str =
    r"cpu_count|NumCPU|GOMAXPROCS|[aA]vailable_?[pP](arallelism|rocessors)|cpus\(\)|nprocessors";

/// Whether one of a test's parameters is this number.
pub fn has_parameter(name: &str, number: usize) -> bool {
    let parameters = name.split_once(['[', '/', ' ', '(']).map_or("", |(_, rest)| rest);
    parameters.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.parse() == Ok(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_steady_unless_the_moment_or_the_machine_gave_part_of_it() {
        let now = "2031-03-09T23:00Z".parse().unwrap();
        let steadiness = Steadiness::new("parse('12:30:00'); open('/usr/share')".into(), now);
        let varying = [
            "test_due[2031-03-10]",
            "formats Sun Mar 09 2031",
            "test_at[23:00:01]",
            "test_repr[<Job at 0x7f3a9c0012d0>]",
            "test_file[/tmp/tmpab12/x]",
            "test_exe[/usr/bin/python]",
            "TestBuild/go1.22",
            "src/lib.rs - add (line 12)",
        ];
        for name in varying {
            assert!(!steadiness.is_steady(name), "{name}");
        }
        let steady = [
            "test_due[1999-12-31]",
            "test_at[12:30:00]",
            "test_path[/usr/share]",
            "test_file[/workspace/tests/a.txt]",
            "example.test/var/calc.TestSum/2",
        ];
        for name in steady {
            assert!(steadiness.is_steady(name), "{name}");
        }
        assert!(is_timed("dos.TestDoS.test_large_list_performance"));
        assert!(!is_timed("performance.Report.test_perfect_score"));
        assert!(has_parameter("test_pool[jobs-8]", 8) && !has_parameter("test_utf8[18]", 8));
    }
}

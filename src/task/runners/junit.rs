//! The result of each test, and JUnit XML, which is how those results leave a sandbox.

use std::collections::BTreeMap;

use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestStatus {
    Passed,
    Skipped,
    Failed,
}

impl TestStatus {
    /// Any word other than `passed` and `failed` means that the test did not run.
    pub fn from_word(word: &str) -> Self {
        match word {
            "passed" => Self::Passed,
            "failed" => Self::Failed,
            _ => Self::Skipped,
        }
    }
}

/// The key is `classname.name`, or `name` for a test with no class.
pub type TestResults = BTreeMap<String, TestStatus>;

/// Why a file of another kind is refused.
pub const NO_SUITE: &str = "it has no <testsuite>";

/// What a JUnit file says.
#[derive(Debug, Default)]
pub struct Junit {
    pub tests: TestResults,
    /// For the skipped tests whose runner says why.
    pub skip_reasons: BTreeMap<String, String>,
}

impl Junit {
    /// A test that is in both files keeps its worse result.
    pub fn merge(mut self, more: Self) -> Self {
        for (name, status) in more.tests {
            let kept = self.tests.entry(name).or_insert(status);
            *kept = status.max(*kept);
        }
        self.skip_reasons.extend(more.skip_reasons);
        self
    }
}

/// If one suite has two tests of the same name, the worse result counts. A test that is skipped
/// does not undo its namesake in another suite, because Node's names lack their `describe`.
pub fn parse(xml: &str) -> Result<Junit, String> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut cases, mut suites) = (Vec::<Case>::new(), Vec::new());
    let (mut depth, mut is_junit, mut is_in_case, mut is_in_skip) = (0u32, false, false, false);
    loop {
        let (element, has_content) = match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(element) => (element, true),
            Event::Empty(element) => (element, false),
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                match element.local_name().as_ref() {
                    "testcase" => is_in_case = false,
                    "skipped" => is_in_skip = false,
                    "testsuites" | "testsuite" => drop(suites.pop()),
                    _ => {}
                }
                continue;
            }
            Event::Eof if depth > 0 => return Err("it is cut short".into()),
            Event::Eof if is_junit => return Ok(by_name(cases)),
            Event::Eof => return Err(NO_SUITE.into()),
            // pytest's message for a whole file is only "collection skipped", and the text says why.
            Event::Text(text) if is_in_skip => {
                if let Some(case) =
                    cases.last_mut().filter(|it| it.why_skipped.ends_with("skipped"))
                {
                    case.why_skipped += &format!(": {}", text.trim());
                }
                continue;
            }
            _ => continue,
        };
        depth += u32::from(has_content);
        match (element.local_name().as_ref(), cases.last_mut().filter(|_| is_in_case)) {
            ("testsuites" | "testsuite", _) => {
                is_junit = true;
                suites.extend(has_content.then(|| reader.buffer_position()));
            }
            ("testcase", _) => {
                cases.push(Case::new(&element, suites.last().copied())?);
                is_in_case = has_content;
            }
            ("skipped", Some(case)) => {
                (case.why_skipped, is_in_skip) = (attribute(&element, "message")?, has_content);
                case.is_todo |= attribute(&element, "type")? == "todo";
                case.status = case.status.max(TestStatus::Skipped);
            }
            ("failure" | "error", Some(case)) => case.status = TestStatus::Failed,
            _ => {}
        }
    }
}

struct Case {
    name: String,
    /// Where its suite starts in the file.
    suite: Option<u64>,
    status: TestStatus,
    /// Node runs such a test, and reports a failure that does not count.
    is_todo: bool,
    why_skipped: String,
}

impl Case {
    fn new(element: &BytesStart, suite: Option<u64>) -> Result<Self, String> {
        let name = match (attribute(element, "classname")?, attribute(element, "name")?) {
            (class, name) if class.is_empty() => name,
            (class, name) => format!("{class}.{name}"),
        };
        // CTest and googletest write no `<skipped>` for a test that is disabled.
        let status = match &*attribute(element, "status")?.to_lowercase() {
            "disabled" | "notrun" | "skipped" | "pending" => TestStatus::Skipped,
            "fail" | "failed" => TestStatus::Failed,
            _ if ["skipped", "suppressed"].contains(&&*attribute(element, "result")?) => {
                TestStatus::Skipped
            }
            _ => TestStatus::Passed,
        };
        Ok(Self { name, suite, status, is_todo: false, why_skipped: String::new() })
    }
}

fn by_name(cases: Vec<Case>) -> Junit {
    let (mut in_suites, mut skip_reasons) = (BTreeMap::new(), BTreeMap::new());
    for Case { name, suite, status, is_todo, why_skipped } in cases {
        if !why_skipped.is_empty() {
            skip_reasons.insert(name.clone(), one_line(&why_skipped));
        }
        let status = if is_todo { TestStatus::Skipped } else { status };
        let worst = in_suites.entry((name, suite)).or_insert(status);
        *worst = status.max(*worst);
    }
    let mut results = TestResults::new();
    for ((name, _), status) in in_suites {
        let kept = results.entry(name).or_insert(status);
        if *kept == TestStatus::Skipped || status == TestStatus::Failed {
            *kept = status;
        }
    }
    Junit { tests: results, skip_reasons }
}

/// Empty if the element lacks it.
fn attribute(element: &BytesStart, key: &str) -> Result<String, String> {
    let Some(attribute) = element.try_get_attribute(key).map_err(|error| error.to_string())? else {
        return Ok(String::new());
    };
    Ok(unescape(&attribute.value).map_err(|error| error.to_string())?.into_owned())
}

/// A JUnit file that is being built from a runner's own output. The key is the class and the name.
#[derive(Debug, Default)]
pub struct Report {
    tests: BTreeMap<(String, String), TestStatus>,
    /// The last number that each shared name was given.
    numbers: BTreeMap<(String, String), u32>,
    last: Option<(String, String)>,
    skip_reasons: BTreeMap<(String, String), String>,
}

impl Report {
    /// A test that is reported twice keeps its worse result, so printing "ok" hides no failure.
    pub fn record(&mut self, class: &str, name: &str, status: TestStatus) {
        let key = self.last.insert((one_line(class), one_line(name)));
        let kept = self.tests.entry(key.clone()).or_insert(status);
        *kept = status.max(*kept);
    }

    /// For runners that let tests share a name: the second becomes `name #2`.
    pub fn record_numbered(&mut self, class: &str, name: &str, status: TestStatus) {
        let mut key = (one_line(class), one_line(name));
        let number = self.numbers.entry(key.clone()).or_insert(1);
        while self.tests.contains_key(&key) {
            *number += 1;
            key.1 = format!("{} #{number}", one_line(name));
        }
        self.tests.insert(self.last.insert(key).clone(), status);
    }

    /// Notes why the test that was recorded last was skipped, if it was.
    pub fn explain_skip(&mut self, why: &str) {
        let skipped = self.last.take().filter(|key| self.tests[key] == TestStatus::Skipped);
        self.skip_reasons.extend(skipped.map(|key| (key, one_line(why))));
    }

    /// The tests of an earlier JUnit file, and these tests with `part/` before their names.
    pub fn added_to(self, earlier: &str, part: &str) -> Self {
        let mut all = Self::default();
        for (name, status) in parse(earlier).unwrap_or_default().tests {
            all.record("", &name, status);
        }
        for ((class, name), status) in self.tests {
            all.record("", &format!("{part}/{class}.{name}"), status);
        }
        all
    }

    pub fn count(&self, status: TestStatus) -> usize {
        self.tests.values().filter(|other| **other == status).count()
    }

    pub fn to_junit(&self) -> String {
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n\
             <testsuite name=\"tests\" tests=\"{}\" failures=\"{}\" skipped=\"{}\">\n",
            self.tests.len(),
            self.count(TestStatus::Failed),
            self.count(TestStatus::Skipped),
        );
        for (key @ (class, name), status) in &self.tests {
            let (class, name) = (escape(class.as_str()), escape(name.as_str()));
            let body = match status {
                TestStatus::Passed => String::new(),
                TestStatus::Skipped => match self.skip_reasons.get(key).filter(|it| !it.is_empty())
                {
                    Some(why) => format!("<skipped message=\"{}\"/>", escape(why.as_str())),
                    None => "<skipped/>".into(),
                },
                TestStatus::Failed => "<failure/>".into(),
            };
            xml += &format!("<testcase classname=\"{class}\" name=\"{name}\">{body}</testcase>\n");
        }
        xml + "</testsuite>\n</testsuites>\n"
    }

    #[cfg(test)]
    pub fn lines(&self) -> Vec<String> {
        self.tests
            .iter()
            .map(|((class, name), status)| format!("{class}.{name} {status:?}"))
            .collect()
    }
}

/// XML cannot hold most control characters, and a `must_pass_file` has one name on each line.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_gets_its_worst_status() {
        let xml = r#"<?xml version="1.0"?><testsuite><error/>
            <testcase classname="m" name="a &amp; b"/>
            <testcase classname="m" name="twice"><failure>no</failure></testcase>
            <testcase classname="m" name="twice"/>
            <testcase name="bare"><skipped/></testcase></testsuite>"#;
        let expected = [
            ("m.a & b", TestStatus::Passed),
            ("m.twice", TestStatus::Failed),
            ("bare", TestStatus::Skipped),
        ];
        assert_eq!(
            parse(xml).unwrap().tests,
            expected.map(|(name, status)| (name.to_owned(), status)).into()
        );
    }

    #[test]
    fn each_runners_way_to_leave_a_test_out_is_a_skip() {
        for case in [
            r#"<testcase name="t" status="disabled"><system-out>Disabled</system-out></testcase>"#,
            r#"<testcase name="t" status="notrun" result="suppressed"/>"#,
            r#"<testcase name="t" status="run" result="skipped"/>"#,
            r#"<testcase name="t"><skipped type="todo"/><failure/></testcase>"#,
        ] {
            let tests = parse(&format!("<testsuite>{case}</testsuite>")).unwrap().tests;
            assert_eq!(tests["t"], TestStatus::Skipped, "{case}");
        }
    }

    #[test]
    fn a_skip_undoes_a_namesake_only_in_its_own_suite() {
        let status = |between: &str, result: &str| {
            let cases = format!(r#"<testcase name="t"/>{between}<testcase name="t">{result}"#);
            parse(&format!("<a><testsuite>{cases}</testcase></testsuite></a>")).unwrap().tests["t"]
        };
        assert_eq!(status("", "<skipped/>"), TestStatus::Skipped);
        assert_eq!(status("</testsuite><testsuite>", "<skipped/>"), TestStatus::Passed);
        assert_eq!(status("</testsuite><testsuite>", "<failure/>"), TestStatus::Failed);
    }

    #[test]
    fn a_file_that_is_cut_short_or_is_something_else_is_refused() {
        assert_eq!(parse(r#"<testsuite><testcase name="a"/>"#).unwrap_err(), "it is cut short");
        assert_eq!(parse("PASSED").unwrap_err(), "it has no <testsuite>");
    }

    #[test]
    fn markup_and_control_characters_in_a_name_stay_text() {
        let mut results = Report::default();
        results.record("a&b", "<x>\n\"y\"\u{1b}", TestStatus::Failed);
        let case = r#"classname="a&amp;b" name="&lt;x&gt; &quot;y&quot;"><failure/>"#;
        assert!(results.to_junit().contains(case));
    }
}

use proptest::prelude::*;

use super::*;

fn split_with(text: &str, level: Option<u8>, named: &[&str]) -> Result<SplitFile> {
    let count_tokens = &|text: &str| text.len() as u64;
    Splitter { file_name: "AGENTS.md", level, named, count_tokens }.split(text)
}

#[track_caller]
fn split(text: &str) -> SplitFile {
    let file = split_with(text, None, &[]).unwrap();
    assert_eq!(file.with(|_| true), text);
    file
}

fn names(file: &SplitFile) -> Vec<&str> {
    file.sections().map(|section| &*section.name).collect()
}

fn only(file: &SplitFile, names: &[&str]) -> String {
    file.with(|section| names.contains(&&*section.name))
}

#[test]
fn only_the_documents_own_headings_begin_sections() {
    for trap in [
        "```sh\n# build\nmake\n```",
        "~~~\n## a\n```\n## b\n~~~",
        "````md\n```\n## inner\n```\n````",
        "1. Run:\n   ```sh\n   # build\n   ```",
        "    ## indented",
        "<!--\n\n## retired\n\n-->",
        "> ## quoted",
        "- ## listed",
        "#hashtag\n\n\\## escaped\n\n##",
        "A sentence above a rule.\n---",
        "Two lines\nabove a rule\n---",
        "| a |\n|---|\n| b |\n---",
        "@docs/style.md\n---",
    ] {
        let file = split(&format!("## One\n\n{trap}\n\n## Two\nLast"));
        assert_eq!(names(&file), ["One", "Two"], "{trap}");
        assert_eq!(only(&file, &["Two"]), "## Two\nLast");
    }
}

#[test]
fn front_matter_the_title_and_the_opening_are_in_every_version() {
    let head = "---\n# note\nname: pdf\ndescription: Reads PDFs\n---\n\n# PDF\n\nIntro.\n\n";
    let file = split(&format!("{head}## Read\n@read.md\n### Scans\nOCR.\n## Write\nWrite.\n"));
    assert_eq!(names(&file), ["Read", "Write"]);
    assert_eq!(only(&file, &[]), head);
    assert_eq!(only(&file, &["Read"]), format!("{head}## Read\n@read.md\n### Scans\nOCR.\n"));
    assert_eq!(file.sections().last().unwrap().tokens, 16);

    let ruled = split("---\n## One\nNote that: a\n\n---\n## Two\nb\n");
    assert_eq!(names(&ruled), ["One", "Two"]);
}

#[test]
fn a_file_as_windows_saves_it_splits_alike() {
    for text in ["## One\na\n\nTwo\n---\nb\n", "---\nname: a\n---\n## One\na\n\nTwo\n---\nb\n"] {
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let (plain, saved) = (split(text), split(&windows(text)));
        assert_eq!(names(&saved), ["One", "Two"]);
        assert_eq!(only(&saved, &["Two"]), windows(&only(&plain, &["Two"])));
    }
}

#[test]
fn an_underlined_heading_stays_one_when_the_section_above_it_goes() {
    let file = split("Guide\n=====\nIntro\n## One\na\n\nTwo\n---\nb\n");
    assert_eq!(names(&split(&only(&file, &["Two"]))), ["Two"]);
}

#[test]
fn a_file_without_subheadings_is_one_section() {
    let plain = split("---\npaths: [src]\n---\n- Be brief.\n- Test.\n");
    assert_eq!(names(&plain), ["AGENTS.md"]);
    assert_eq!(only(&plain, &[]), "---\npaths: [src]\n---\n");
    assert_eq!(names(&split("# Rules\nBe brief.\n")), ["Rules"]);
    assert!(names(&split("---\nname: a\n---\n\n")).is_empty() && names(&split("")).is_empty());
}

#[test]
fn headings_that_only_wrap_the_file_are_looked_through() {
    assert_eq!(names(&split("# T\n## Rules\n### A\na\n### B\nb\n")), ["A", "B"]);
    let rules = "Some words about this rule.\n";
    let stray = format!("# CLAUDE.md\nHi.\n# Shop\n## A\n{rules}## B\n{rules}# Also\nc\n");
    assert_eq!(names(&split(&stray)), ["CLAUDE.md", "A", "B", "Also"]);
    assert_eq!(names(&split("# A\n## a\n## b\n# B\n## c\n## d\n")), ["A", "B"]);
}

#[test]
fn a_level_or_a_check_divides_a_section_and_its_heading_stays_above_its_parts() {
    let text = "# T\n## Go\nAlways.\n### Style\ns\n### Tests\nt\n## Git\n\n### Log\nl\n";
    let named = split_with(text, None, &["tests"]).unwrap();
    assert_eq!(names(&named), ["Go", "Style", "Tests", "Git"]);
    assert_eq!(only(&named, &["Tests"]), "# T\n## Go\n### Tests\nt\n");

    let deep = split_with(text, Some(3), &[]).unwrap();
    assert_eq!(names(&deep), ["Go", "Style", "Tests", "Log"]);
    assert_eq!(only(&deep, &["Go", "Log"]), "# T\n## Go\nAlways.\n## Git\n\n### Log\nl\n");
    let refusal = split_with(text, Some(3), &["Git"]).unwrap_err();
    assert!(refusal.message.contains("only groups other sections"), "{refusal}");
    assert_eq!(names(&split_with("# T\nBe kind.\n## A\n", None, &["T"]).unwrap()), ["T", "A"]);
}

#[test]
fn a_check_finds_its_heading_as_people_type_it_and_never_guesses() {
    let text = "## 🧪 **Unit** `tests` ##\n### Tips\n## C\n### Tips\n## C++\n## Notes\n## Notes\n";
    let file = split_with(text, Some(3), &[]).unwrap();
    let all = ["🧪 Unit tests > Tips", "C > Tips", "C++", "Notes (1)", "Notes (2)"];
    assert_eq!(names(&file), all);
    let sections = Vec::from_iter(file.sections());
    for (typed, place) in [("unit tests > tips", 0), ("## c++", 2), (" Notes (2)", 4)] {
        assert_eq!(find(typed, &sections).unwrap(), place, "{typed}");
    }
    let nested = split_with(text, None, &["Tips"]).unwrap_err();
    assert!(nested.hint.unwrap().ends_with(r#""C > Tips""#));
    let hint = |typed| find(typed, &sections).unwrap_err().hint.unwrap();
    assert_eq!(hint("Notes"), r#"write one of "Notes (1)", "Notes (2)""#);
    assert!(hint("Ntoes").starts_with(r#"did you mean "Notes"#) && hint("!").contains("C++"));
}

proptest! {
    #![proptest_config(crate::model::seeded(300))]

    #[test]
    fn every_section_together_is_the_original(
        text in "\u{feff}?((#{1,4} [aé]|---|===|```|a: é|> # b|  # c|<!--|-->|é|)(\n|\r\n|\r)){0,14}a?",
        level in prop::option::of(1..5_u8),
    ) {
        let file = split_with(&text, level, &[]).unwrap();
        prop_assert_eq!(file.with(|_| true), text);
        let unique = std::collections::BTreeSet::from_iter(names(&file));
        prop_assert_eq!(unique.len(), file.sections().count());
    }
}

//! Removes the pointers that would lead to the fix: links, issue numbers, hashes and trailers.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::pattern;

/// Lines that say nothing about the problem.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^\W* (
            [a-z-]+-(by|id|on|url|to|with|session|revision) \s*: | (cc|refs?|pr|link|related|issue|bug|see\ also) \s*: \s* (\S+\s*){0,2}$
            | Merge\ (pull\ request|branch|remote-tracking|tag|commit\ from) | Merged\ in\  | See\ merge\ request
            | cherry.picked\ from | generated\ (with|by)\  | (fixup|squash)! | Conflicts:
            | [\w/.-]+['\x22]:\ (patch|minor|major)\s*$ | patch\ \d+$
        )",
    )
});

/// Patterns and their replacements, in order.
static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    // A link, an issue number, an advisory's id, or Sphinx's markup for an issue number.
    let reference = r"(?:<?(?:https?://|www\.)[^\s<>]*[^\s<>.,;:)]>?|(?:\b[\w.-]+/[\w.-]+)?\B#\d{1,7}\b|\b[\w.-]+/[\w.-]+#\d+|\b(?i:gh)-\d+|\b(?i:issue|bug|pr)[_-]?\d{2,}\b|\b(?:CVE|CWE|GHSA|PYSEC|RUSTSEC)(?:-[0-9a-z]+)+|[:{](?:issue|pr|commit|user|ghuser|ghsa|cve|gh)[:}]`[^`]*`)";
    let lead = r"(?i:\b(?:fix(?:es|ed)?|clos(?:e[sd]?|ing)|resolve[sd]?|addresses|refs?|see|related to|reported in|follow-?up to|issues?|PR|discussion|in|by|from):?\s+)";
    [
        (
            r"(?s)<!--.*?-->|<details>.*</details>|```(?:diff|patch)\n.*?```|\ndiff --git .*"
                .to_owned(),
            "",
        ),
        // An image, or the definition of a link.
        (r"(?m)\[!\[.*\)\]\([^)]*\)|!\[[^\]]*\]\([^)]*\)|^\[[^\]]+\]:(?: +https?://.*)?$".to_owned(), ""),
        // The credit at the end of a changelog's entry.
        (
            r"(?: -)? (?i:by|thanks(?: to)?) \[?@[\w-]+(?:\](?:\([^)]*\))?)?(?: in \[#\d+\]\([^)]*\))?"
                .to_owned(),
            "",
        ),
        (r"(?i),\s+(?:reported|found|patch)\s+by\s+[^()]{1,40}\)".to_owned(), ")"),
        (r"(?i)\s\((?:reported|found|patch)\s+by\s+[^()]{1,40}\)".to_owned(), ""),
        (r"\[([^\]]*)\]\((?:https?://|#)[^)]*\)".to_owned(), "$1"),
        (r"\[(#\d+)\]".to_owned(), "$1"),
        (r"`([^`<]+) <https?://[^>]*>`_+".to_owned(), "$1"),
        // A reference that is the subject of a clause is replaced, so that the clause still reads.
        (
            format!(r"\b(when|since|because|that|after) {reference}( [a-z])"),
            "$1 an earlier change$2",
        ),
        (
            format!(
                r"(^|[ \t(\[\n])(?:for |{lead}*){reference}(?:(?:,| and|, and)?\s+{reference})*"
            ),
            "$1\x00",
        ),
        (r"[:{](?:py:)?[a-z]+[:}]`[~!]?([^`]+)`".to_owned(), "`$1`"),
        (r"\s?\((?:see )?(?:issue|fixes) \d+\)".to_owned(), ""),
        (r"(?im)^issue \d+: ".to_owned(), ""),
        (r"``([^`\n]+)``".to_owned(), "`$1`"),
        // NUL marks where a reference stood, so that only the punctuation around it is tidied.
        (r"[ \t]*\n?[ \t]*[(\[]\x00[^)\]\n]{0,12}[)\]]".to_owned(), ""),
        (r"(?m)^[ \t*-]*\x00[ \t.,:;\x00]*$\n?".to_owned(), ""),
        (r"(?m)^\x00[:,]?[ \t]+(?:-[ \t]+)?".to_owned(), ""),
        (r"([.!?])\s*\x00[.,]?".to_owned(), "$1"),
        (r"[,;]?[ \t]*\x00".to_owned(), ""),
        (r"[ \t]+\n".to_owned(), "\n"),
        (r"\n{3,}".to_owned(), "\n\n"),
    ]
    .into_iter()
    .map(|(from, to)| (pattern(&from), to))
    .collect()
});

static HASH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(^|[\s(])(?:commit )?([0-9a-f]{7,12}|[0-9a-f]{40})\b"#));

pub fn clean(text: &str) -> String {
    let text =
        text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    let lines: Vec<&str> = text.lines().filter(|line| !NOISE.is_match(line)).collect();
    let text = lines.join("\n");
    // A word such as `defaced`, or a plain number, is not a hash.
    let text = HASH.replace_all(&text, |found: &Captures| {
        let mixed = found[2].contains(char::is_numeric) && found[2].contains(char::is_alphabetic);
        if mixed { format!("{}an earlier commit", &found[1]) } else { found[0].to_owned() }
    });
    let rewrite =
        |text: String, (from, to): &(Regex, &str)| from.replace_all(&text, *to).into_owned();
    REWRITES.iter().fold(text.into_owned(), rewrite).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_leads_to_the_fix_is_left() {
        let cases = [
            ("Keep the sign (#12)\n\nFixes #7, #8.\n\nSigned-off-by: A <a@b.c>", "Keep the sign"),
            (
                "Keep it. See https://x.test/pull/3.\n(cherry picked from commit 0a1b2c3)",
                "Keep it.",
            ),
            ("Broken since 0a1b2c3d, closes owner/repo#4", "Broken since an earlier commit"),
            ("Fix #218: Keep the sign.\ngh-7 - Say so.", "Keep the sign.\nSay so."),
            ("Keep it (issue772), always\n(issue773).", "Keep it, always."),
            ("Escape it (CWE-94, GHSA-3496-9g83-7v6x, reported by Al).", "Escape it."),
            ("The fix for CVE-2024-51999 broke it", "The fix broke it"),
            ("Keep it ([#12])", "Keep it"),
            ("Issue 12: Keep it. :ghsa:`29vq-49wr-vm6x`", "Keep it."),
            ("Keep it by [@al] in [#12]\n\n[@al]: https://x.test\n![CI](a.svg)", "Keep it"),
            ("Use [the spec](https://x.test/a) now", "Use the spec now"),
            ("{func}`~a.b` and ``c`` work. {issue}`1` :pr:`2`", "`a.b` and `c` work."),
            ("Fix\n\n```diff\n-a\n+b\n```\nChange-Id: I12", "Fix"),
        ];
        for (message, cleaned) in cases {
            assert_eq!(clean(message), cleaned);
        }
    }

    #[test]
    fn what_only_looks_like_a_reference_stays() {
        let message = "A defaced `#123` of 1234567 bytes fails f() on \"http://a.test/?q\".";
        assert_eq!(clean(message), message);
    }
}

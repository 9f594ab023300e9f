//! Removes what a team's workflow adds to a message: squashed commits, templates and prefixes.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::orders::reports_fault;
use crate::model::pattern;

/// The prefix of a conventional commit, after any emoji or `[TAG]`. The groups are type and scope.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?:[^\x00-\x7f]+\s*|:\w+:\s*|\[(?:(?-i:[A-Z][A-Z\d\ -]+)|bug|bugfix|fix|feat|feature|v\d+)\]:?\s*)*
        (?:(fix|bugfix|bug|feat|feature|enh|chore|refactor|perf|docs?|tests?|style|build|ci|deps|sec)
           (?:\(([^)]*)\))?!?:\s*)?",
    )
});

/// A sentence about the work, and not about the product.
static CHORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^\W*(?:\w+:\ )?(?:
          (?:docs?|tests?|chore|style|build|ci|lint|pre-commit\.ci)(?:\([^)]*\))?[:\]] | (?:wip|fixups?|revert\w*|(?:dev\ )?chores|merge\ (?:from|main|master)|rebase\w*|bump\w*)\b
        | (?:hello|hi|thanks|thank\ you|sorry|please\ review|regressed\ in|regression\ introduced|test\ that|tested|preparation\ for)\b
        | (?:related|inspired|according\ to|as\ discussed|for\ more\ info\w*|see\ .{0,40}\ details|this\ commit\ adds\ a\ test.*)\W*$
        | (?:fix(?:es|ed)?|updates?|clean\ ?up|refactor|format(?:ting)?|tidy|oops|minor\ \w+|more|done|this)\W*$ | update\ \S+\.\w+$
        | (?:(?:also|and|i|we)\ )*(?:add|updat|fix|remov|improv|includ|writ|extend|adjust|mov|more|cover|new)\w*\ (?:\S+\ ){0,3}
          (?:tests?|test\ ?cases?|specs|coverage|docs?|documentation|docstrings?|readme|change\ ?log|changes|changeset|history|news|benchmarks?)
          (?:\.\w+)?(?:\ (?:entry|entries|file|fragment))?(?:\W*$|\ (?:for|to|that|about|and|covering|of|with)\b)
        | fix\w*\ (?:typing|type\ (?:hints|annotations))\b | (?:fix|updat|restor)\w*\ .{0,30}\ in\ (?:the\ )?(?:tests?|readme|changelog)\b\S*$
        | (?:add|updat|remov|fix)\w*\ (?:a\ |the\ |some\ )?comments?(?:\W*$|\ (?:describing|about|explaining)\b)
        | (?:add|updat|fix|improv)\w*\ (?:a\ |the\ )?(?:\S+\ )?(?:doc\ ?comments?|godoc|jsdoc|javadoc|rustdoc)\W*$
        | (?:(?:i|we|also|manually)\ )*(?:verified|validated|confirmed|measured|benchmarked|fuzzed)\ (?:against|with|on|by|that|locally|using)\b
        | (?:all\ )?(?:the\ )?(?:existing\ |new\ )?tests\ (?:still\ )?pass\b
        | document\ (?:the|how|that|`) | .{0,30}\b(?:typos?|fmt|rustfmt|gofmt|clippy|lint(?:s|er|ing)?|eslint|prettier|ruff|flake8|mypy|pyright|pre-commit|nits?|ci)\b.{0,30}$
        | .{0,30}\b(?:(?:code|pr|address\w*|impl\w+|after|per|from)\ review|review\ (?:comments?|fix\w*|feedback|changes)|feedback|pr\ comments|apply\ suggestions?)\b
        )",
    )
});

/// Work on the code, its tools or its platforms, which changes nothing that a user asked for.
static UPKEEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^\W*(?:chore|refactor|perf|style|build|ci|deps|docs?|tests?)(?:\([^)]*\))?!?:
        | ^\W*(?:\S+:\ )?(?:code\ )?(?:
            (?:clean\ ?up|tidy|upgrad|bump|optimi[sz]|speed\ up|reorgani[sz]|moderni[sz]|refactor|simplify|renam|unify|migrat|adopt|prepar)(?:e?[ds]?|ing)(?:\b|_)
          | (?:release\ v?\d|merge\ (?:from|branch)\b|security\ patch|sync\ with\b|switch\w*\ (?:to|from)\b|replace\ \S+\ with\ \S+$)
          | (?:add|build|drop|remov|requir|support|updat|replac|set|use)\w*\ (?:\S+\ ){0,3}
            (?:(?:python|py|ruby|node(?:\.?js)?|go|rust|java|django)\ ?v?\d
              |(?:\w*dependenc(?:y|ies)|edition|msrv|wheels|end-of-life|type\ (?:annotations|hints))\b)
        )",
    )
});

/// A sentence about who found the fault or helped with the work, or about where to read more.
static CREDIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^\W*(?:
          (?:many\ )?(?:thanks|thank\ you|kudos)\b(?:\W*$|\ for\b|.{0,40}\ for\ (?:\w+ing|the)\b)
        | (?:an?\ )?(?:ai|llm|claude|copilot|chatgpt|codex)\ (?:helped|assisted|wrote|was\ used)\b
        | (?:written|made|created|developed)\ with\ (?:the\ )?(?:help|assistance)\b
        | (?:(?:the|this)\ (?:vulnerability|issue|bug)\ was\ )?(?:discovered|reported|found)(?:\W*$|\ by\ (?-i:[A-Z@]))
        | see\ .{0,40}\ for\ (?:more\ )?details\W*$
        )",
    )
});

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:#{1,6} +(.+)|\*\*([^*]+)\*\*:?|([A-Z][a-z]+(?: [A-Za-z]+)?):)\s*$")
});

/// The heading of a template's section that does not state the problem.
static OTHER_SECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)type of|check ?list|\btest(s|ing|ed)?\b|verif|^how\b.*\b(fix|work|implement)|^how\W*$|related|screenshot|benchmark|solution|implementation|approach|root cause|^(the )?fix\W*$|reviewer",
    )
});

/// A checkbox, a row of a table, or a rule.
static FURNITURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[-*] +\[[ xX]\]|\||[-=_*]{3,}\s*$)"));

/// A squashed merge lists its commits as paragraphs that start with `* `. Returns the merge's own
/// message, and those of the commits.
pub fn unsquashed(message: &str) -> (String, Vec<String>) {
    let message = message.replace("\r\n", "\n");
    match message.split_once("\n\n* ").filter(|(title, _)| !title.contains('\n')) {
        Some((title, commits)) => {
            (title.to_owned(), commits.split("\n\n* ").map(str::to_owned).collect())
        }
        None => (message, Vec::new()),
    }
}

pub fn is_chore(sentence: &str) -> bool {
    CHORE.is_match(sentence)
}

pub fn is_upkeep(sentence: &str) -> bool {
    UPKEEP.is_match(sentence) && !reports_fault(sentence)
}

pub fn is_credit(sentence: &str) -> bool {
    CREDIT.is_match(sentence)
}

/// `fix(parser): keep the sign` becomes `parser: keep the sign`.
pub fn without_prefix(text: &str) -> String {
    let scope =
        |found: &Captures| found.get(2).map_or(String::new(), |it| format!("{}: ", it.as_str()));
    PREFIX.replace(text, scope).into_owned()
}

/// Leaves what the author wrote into a pull request's template about the problem.
pub fn without_template(text: &str) -> String {
    let (mut is_fenced, mut is_wanted) = (false, true);
    let keeps = |line: &&str| {
        is_fenced ^= line.trim_start().starts_with("```");
        match HEADING.captures(line).filter(|_| !is_fenced) {
            Some(heading) => {
                let title = heading.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
                is_wanted = !OTHER_SECTION.is_match(title);
                // A plain label, such as `Before:`, belongs to the text.
                is_wanted && heading.get(3).is_some()
            }
            None => is_wanted && (is_fenced || !FURNITURE.is_match(line)),
        }
    };
    Vec::from_iter(text.lines().filter(keeps)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chore_is_told_from_a_change_that_uses_the_same_words() {
        let chores = [
            "address review comments",
            "fix lint",
            "wip",
            "mypy fix",
            "Fix typing issues",
            "Restore trailing spaces in CHANGELOG.md",
            "fix NewClock doc comment",
            "Verified against 0.5 over 400 inputs.",
            "docs: add history entry",
            "Update req.acceptsCharsets.js",
            "Added Uint8Array test with encoding",
        ];
        assert_eq!(chores.iter().find(|text| !is_chore(text)), None);
        let changes = [
            "Fix parsing of comments",
            "Reject a comment that has line breaks",
            "Add a test client",
            "Fix parsing of doc comments",
        ];
        assert_eq!(changes.iter().find(|text| is_chore(text)), None);
    }

    #[test]
    fn upkeep_is_told_from_a_fault_in_the_same_words() {
        let upkeep =
            ["Unify_naming", "Set the edition to 2021", "perf(io): fewer calls", "Drop Python 3.8"];
        assert_eq!(upkeep.iter().find(|text| !is_upkeep(text)), None);
        let changes = ["Renaming a tag fails", "Migrations skip a table", "Merge nested tables"];
        assert_eq!(changes.iter().find(|text| is_upkeep(text)), None);
    }

    #[test]
    fn a_credit_is_told_from_a_statement() {
        let credits = ["AI helped on this.", "Thanks for reporting!", "The bug was found by Al."];
        assert_eq!(credits.iter().find(|text| !is_credit(text)), None);
        let statements = ["Reported sizes are wrong.", "Thanks to caching, it is stale."];
        assert_eq!(statements.iter().find(|text| is_credit(text)), None);
    }

    #[test]
    fn a_template_leaves_only_the_problem() {
        let body = "## What type of PR is this?\n- [x] Bug\n## Description\nThe sign is lost.\n- [ ] Docs\n\
                    ```\n# kept\n```\n**Solution**\nMultiply.\n## Testing\nRan it.";
        assert_eq!(without_template(body), "The sign is lost.\n```\n# kept\n```");
        assert_eq!(without_prefix("🐛 fix(parse)!: keep it"), "parse: keep it");
        assert_eq!(without_prefix("[NO-SQUASH] feat: keep it"), "keep it");
    }
}

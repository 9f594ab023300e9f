//! The report as GitHub-flavoured Markdown.

use super::Report;
use super::answer::Answer;
use super::changes::ArmChanges;
use super::outline::Outline;
use super::table::Table;
use crate::model::text::printable;

/// GitHub allows 65,536 characters in a comment. This limit leaves room for the user's own header.
const COMMENT_BYTES: usize = 60_000;

/// The most lines of diff that a comment shows for one candidate.
const COMMENT_DIFF_LINES: usize = 200;

/// A longer table or diff starts folded.
const MAX_UNFOLDED_ROWS: usize = 16;

/// The report with nothing left out, for `report.md`.
pub fn whole(report: &Report) -> String {
    draw(&Outline::of(report))
}

/// The report for a pull-request comment. The longest tables are cut until the report fits.
pub fn comment(report: &Report) -> String {
    let mut outline = Outline::of(report);
    outline.notices.abridge();
    let mut rows = COMMENT_BYTES / 20;
    loop {
        outline.changes = report.changes.clone();
        let lines = rows.min(COMMENT_DIFF_LINES);
        outline.changes.iter_mut().for_each(|changes| changes.keep_lines(lines));
        outline.ablation = report.ablation.clone();
        outline.ablation.iter_mut().for_each(|sections| sections.keep_lines(lines));
        outline.tables.iter_mut().for_each(|table| table.keep_first(rows));
        let mut text = draw(&outline);
        if text.len() <= COMMENT_BYTES || rows == 0 {
            text.truncate(text.floor_char_boundary(COMMENT_BYTES));
            return text;
        }
        rows = rows * 4 / 5;
    }
}

fn draw(outline: &Outline) -> String {
    let mut blocks = answer(&outline.answer);
    let quote = |notice: &String| format!("> {}", escape(notice));
    blocks.extend(outline.notices.leading.iter().map(quote));
    if let Some(title) = outline.notices.more_warnings_title() {
        blocks.extend(folded(&title, outline.notices.more_warnings.iter().map(quote).collect()));
    }
    blocks.extend(outline.then_and_now.iter().chain(&outline.ranking).map(table));
    if let Some(sections) = &outline.ablation {
        let title = format!("### {}", escape(&sections.title()));
        blocks.extend([table(&sections.table()), title, fenced("text", &sections.with_margin())]);
    }
    blocks.extend(outline.changes.iter().map(changes));
    blocks.extend(outline.tables.iter().map(table));
    blocks.push(format!("<sub>{}</sub>\n", escape(&outline.footer.join(" "))));
    blocks.join("\n\n")
}

fn answer(answer: &Answer) -> Vec<String> {
    let mut blocks = vec![format!("**{}**", escape(&answer.headline))];
    let facts = answer.facts.iter().map(|fact| {
        format!("- **{}: {}.** {}", fact.label, escape(&fact.brief), escape(&fact.detail))
    });
    blocks.extend((!answer.facts.is_empty()).then(|| Vec::from_iter(facts).join("\n")));
    for (step, label) in answer.steps() {
        blocks.push(format!("**{label}:** {}", escape(&step.why)));
        blocks.extend(step.command.iter().map(|command| fenced("sh", command)));
    }
    blocks
}

fn changes(changes: &ArmChanges) -> String {
    let mut blocks = vec![format!("### {}", escape(&changes.title()))];
    for part in &changes.parts {
        blocks.push(format!("**{}**", escape(&part.title)));
        let diff = vec![fenced("diff", &part.diff)];
        blocks.extend(match part.diff.lines().count() {
            0 => Vec::new(),
            1..=MAX_UNFOLDED_ROWS => diff,
            lines => folded(&format!("{lines} lines"), diff),
        });
    }
    blocks.extend(changes.footnotes().iter().map(|sentence| escape(sentence)));
    blocks.join("\n\n")
}

/// A block of code. The fence is longer than any in `code`, so `code` cannot close the block.
fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", printable(code.trim_end()))
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |figures| if figures { "--:" } else { "---" }.to_owned();
    let mut lines = vec![
        line(table.columns.iter().map(|column| escape(&column.title)).collect()),
        line(table.columns.iter().map(|column| rule(column.figures)).collect()),
    ];
    lines.extend(table.rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect())));

    let mut blocks = Vec::from_iter((!table.rows.is_empty()).then(|| lines.join("\n")));
    if table.rows.len() > MAX_UNFOLDED_ROWS {
        blocks = folded(&format!("{} rows", table.rows.len()), blocks);
    }
    let footnotes = table.footnotes().join(" ");
    blocks.extend((!footnotes.is_empty()).then(|| escape(&footnotes)));
    format!("### {}\n\n{}", escape(&table.title), blocks.join("\n\n"))
}

/// Hides `blocks` until the reader clicks on `title`.
fn folded(title: &str, mut blocks: Vec<String>) -> Vec<String> {
    blocks.insert(0, format!("<details><summary>{title}</summary>"));
    blocks.push("</details>".to_owned());
    blocks
}

/// Escapes markup. GitHub also finds links, mentions and issue references in plain text. Escapes do
/// not prevent those, so an invisible space is put inside each.
fn escape(text: &str) -> String {
    const BREAK: &str = "&#8203;";
    let text = printable(&text.replace(['\n', '\r', '\t'], " ")).into_owned();
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        match c {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '@' | '#' => safe.extend([if c == '@' { "@" } else { "\\#" }, BREAK]),
            ':' if after.starts_with("//") => safe.extend([":", BREAK]),
            '.' if ends_with_www(before) => safe.extend([BREAK, "."]),
            // A dollar sign before a digit cannot close a formula. An underscore inside a word is
            // not emphasis.
            '$' if after.starts_with(|c: char| c.is_ascii_digit()) => safe.push(c),
            '_' if is_inside_word(before, after) => safe.push(c),
            '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '|' | '$' => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    safe
}

fn ends_with_www(text: &str) -> bool {
    text.as_bytes().last_chunk::<3>().is_some_and(|last| last.eq_ignore_ascii_case(b"www"))
}

/// Whether an underscore is in a run of at most three, with a letter or a digit on each side.
fn is_inside_word(before: &str, after: &str) -> bool {
    let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    is_word(before.chars().rev().take(3).find(|&c| c != '_'))
        && is_word(after.chars().take(3).find(|&c| c != '_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_links_and_mentions_are_made_inert() {
        for (text, safe) in [
            ("<img src=x> &lt;", "&lt;img src=x&gt; &amp;lt;"),
            ("a|b\n| c \\|", r"a\|b \| c \\\|"),
            ("![x](y) *a* _b_ `c` ~d~ $e$", r"!\[x\](y) \*a\* \_b\_ \`c\` \~d\~ \$e\$"),
            ("@team #12", r"@&#8203;team \#&#8203;12"),
            ("https://a.example WWW.b.example", "https:&#8203;//a.example WWW&#8203;.b.example"),
        ] {
            assert_eq!(escape(text), safe);
        }
    }

    #[test]
    fn ordinary_names_and_prices_are_left_readable() {
        let text = "keep_incumbent mcp__tags__find fix-1.2 $0.12 (50%)";
        assert_eq!(escape(text), text);
    }
}

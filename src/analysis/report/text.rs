//! The report for a terminal.

use comfy_table::CellAlignment;

use super::Report;
use super::answer::{Answer, Fact, Step};
use super::changes::ArmChanges;
use super::outline::Outline;
use super::table::Table;
use crate::model::text::printable;

/// Prose wraps here. Tables are as wide as they need to be, so that each row stays one line.
const WIDTH: usize = 100;
/// The diffs get about this many lines in all, so that they fit on the first screen.
const DIFF_LINES: usize = 24;
/// Of each section of an ablated file.
const SECTION_LINES: usize = 5;

pub fn render(report: &Report) -> String {
    let mut outline = Outline::of(report);
    outline.notices.abridge();
    // The opening sentences are not wrapped, so that `head -1` prints a whole sentence.
    let sentences = [&outline.answer.headline].into_iter().chain(outline.notices.all());
    let mut blocks: Vec<String> = sentences.map(|sentence| one_line(sentence) + "\n").collect();
    blocks.insert(1, answer(&outline.answer));
    blocks.extend(outline.then_and_now.iter().chain(&outline.ranking).map(table));
    if let Some(sections) = &mut outline.ablation {
        sections.keep_lines(SECTION_LINES);
        let file = format!("{}\n{}", one_line(&sections.title()), sections.with_margin());
        blocks.extend([table(&sections.table()), file]);
    }
    let lines = DIFF_LINES.div_ceil(outline.changes.len().max(1)).max(4);
    outline.changes.iter_mut().for_each(|changes| changes.keep_lines(lines));
    blocks.extend(outline.changes.iter().map(changes));
    blocks.extend(outline.tables.iter().map(table));
    blocks.push(outline.footer.iter().map(|line| wrap("", &one_line(line))).collect());
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn answer(answer: &Answer) -> String {
    const LABEL: usize = "Cost per solve  ".len();
    let entry = |label: &str, text: &str| wrap(&format!("{label:LABEL$}"), &one_line(text));
    let fact = |it: &Fact| entry(it.label, &format!("{}. {}", it.brief, it.detail));
    let mut text = String::from_iter(answer.facts.iter().map(fact));
    for (Step { why, command, .. }, label) in answer.steps() {
        text += &entry(label, why);
        // A command is never wrapped, so that it can be copied.
        text.extend(command.iter().map(|it| format!("{:LABEL$}  {}\n", "", one_line(it))));
    }
    text
}

fn changes(changes: &ArmChanges) -> String {
    let mut text = one_line(&changes.title()) + "\n";
    for part in &changes.parts {
        text += &format!("  {}\n", one_line(&part.title));
        text.extend(part.diff.lines().map(|line| format!("    {}\n", printable(line).trim_end())));
    }
    text + &wrap("  ", &changes.footnotes().join(" "))
}

pub fn table(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(comfy_table::presets::NOTHING);
    drawn.set_header(table.columns.iter().map(|column| one_line(&column.title)));
    drawn.add_rows(table.rows.iter().map(|row| row.iter().map(|cell| one_line(cell))));
    for (drawn, column) in drawn.column_iter_mut().zip(&table.columns) {
        drawn.set_padding((2, 0));
        if column.figures {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }
    let rows = if table.rows.is_empty() { String::new() } else { drawn.trim_fmt() + "\n" };
    let footnotes = wrap("  ", &one_line(&table.footnotes().join(" ")));
    format!("{}\n{rows}{footnotes}", one_line(&table.title))
}

/// A line break inside a value could be mistaken for a line of the report.
pub fn one_line(text: &str) -> String {
    printable(&text.replace(['\n', '\r', '\t'], " ")).into_owned()
}

/// Wraps `text`. The first line starts with `label`, and later lines are indented to match.
pub fn wrap(label: &str, text: &str) -> String {
    let indent = " ".repeat(label.len());
    // A flag or a path must stay in one piece, so that it can be copied.
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(label)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    if text.is_empty() { String::new() } else { textwrap::fill(text, options) + "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_aligns_under_the_label_and_splits_no_flag_or_path() {
        let (filler, path) = ("x".repeat(85), "/long".repeat(30));
        let wrapped = wrap("Fix: ", &format!("{filler} --max-total-usd {path}"));
        assert_eq!(wrapped, format!("Fix: {filler}\n     --max-total-usd\n     {path}\n"));
        assert_eq!(wrap("  ", ""), "");
    }
}

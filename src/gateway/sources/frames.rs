//! Divides one text by the marks that the agents put around what they add to it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Landmarks, bounded};
use crate::model::pattern;
use crate::model::source::Source;

/// Where a text stands in its request.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// The agent wrote the text.
    Message,
    /// A tool may print anything, so a mark counts only inside the agent's own wrapper.
    ToolResult,
}

const REMINDER: [&str; 2] = ["<system-reminder>", "</system-reminder>"];
/// How the lists of skills start, in Claude Code, Codex and the built-in agent.
const SKILL_LISTS: [&str; 3] = [
    "The following skills are available",
    "### Available skills",
    "Load one with the `skill` tool",
];
/// For some models Claude Code joins its notes with nothing between them. A note then ends where
/// one of these starts.
const CLAUDE_NOTES: [&str; 11] = [
    "# Environment\nYou have been invoked",
    "You are powered by the model",
    "The following deferred tools",
    "Available agent types for",
    "# MCP Server Instructions",
    "The following skills are available",
    "While bypass permissions mode is active",
    "The user hasn't heard from you",
    "Today's date is",
    "<total_tokens>",
    "<task-notification>",
];
static CLAUDE_HOOK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[A-Z]\w+(:\S+)? hook (success|additional context|feedback|blocking error|stopped)")
});

/// Lines that have one source.
struct Frame {
    source: Source,
    end: End,
}

#[derive(Clone, Copy)]
enum End {
    /// With the line that ends so. Every line ends with the empty string.
    With(&'static str),
    /// Before a line that starts with one of these, or with the text.
    Before(&'static [&'static str]),
    /// Before one of these too, but also before Claude Code's next note.
    WithNote(&'static [&'static str]),
}

/// The list that the current line is in.
#[derive(PartialEq)]
enum List {
    Skills,
    /// With the server that was last named.
    Servers(Option<Source>),
}

/// The stretches of `text`, in order. Whatever is not marked belongs to `owner`.
pub fn divide<'a>(
    text: &'a str,
    owner: &Source,
    setting: Setting,
    landmarks: &Landmarks,
) -> Vec<(Source, &'a str)> {
    let mut reader = Reader { landmarks, setting, frame: None, list: None, in_reminder: false };
    let (mut stretches, mut at) = (Vec::<(Source, Range<usize>)>::new(), 0);
    for line in text.split_inclusive('\n') {
        let source = reader.read(line.trim(), text[at..].trim_start_matches(' '));
        let source = source.as_ref().unwrap_or(owner);
        let is_blank = line.trim().is_empty();
        match stretches.last_mut() {
            Some((last, range)) if last == source || is_blank => range.end += line.len(),
            _ => stretches.push((source.clone(), at..at + line.len())),
        }
        at += line.len();
    }
    stretches.into_iter().map(|(source, range)| (source, &text[range])).collect()
}

struct Reader<'a> {
    landmarks: &'a Landmarks,
    setting: Setting,
    frame: Option<Frame>,
    list: Option<List>,
    in_reminder: bool,
}

impl Reader<'_> {
    /// The source of the next line, unless that is the text's owner. `rest` starts with the line.
    fn read(&mut self, line: &str, rest: &str) -> Option<Source> {
        if line == REMINDER[1] && self.in_reminder {
            (self.frame, self.list, self.in_reminder) = (None, None, false);
            return Some(Source::Agent);
        }
        if self.frame.as_ref().is_some_and(|frame| frame.end.is_before(line, rest)) {
            self.frame = None;
        }
        if self.frame.is_none() {
            self.in_reminder |= line == REMINDER[0];
            self.frame = self.open(line, rest);
        }
        let Some(Frame { source, end }) = &self.frame else {
            let known = self.landmarks.source_of_line(line);
            let known = known.filter(|_| self.setting == Setting::Message).cloned();
            return known.or(self.in_reminder.then_some(Source::Agent));
        };
        let source = source.clone();
        if matches!(end, End::With(last) if line.ends_with(last)) {
            self.frame = None;
        }
        Some(source)
    }

    /// The frame that starts with this line.
    fn open(&mut self, line: &str, rest: &str) -> Option<Frame> {
        let frame = |source, end| Some(Frame { source, end });
        if line.starts_with("<hook_context>") {
            return frame(Source::Hooks, End::With("</hook_context>"));
        }
        // Gemini CLI puts this mark in a tool's result with no wrapper.
        if let Some(path) = between(line, "--- Context from: ", " ---") {
            return frame(file(path), End::Before(&["--- End of Context from: "]));
        }
        if self.setting == Setting::ToolResult && !self.in_reminder {
            return None;
        }
        if is_hook(line) {
            return frame(Source::Hooks, End::WithNote(&[]));
        }
        if SKILL_LISTS.iter().any(|start| line.starts_with(start)) {
            self.list = Some(List::Skills);
        } else if line == "# MCP Server Instructions" {
            self.list = Some(List::Servers(None));
        } else if is_note(line, rest) || line.starts_with(['<', '#']) && !line.starts_with("## ") {
            self.list = None;
        }
        self.instructions(line).or_else(|| self.skill(line, rest)).or_else(|| self.server(line))
    }

    fn instructions(&self, line: &str) -> Option<Frame> {
        let (source, end) = if let Some(path) = between(line, "Contents of /", ":") {
            let path = path.rsplit_once(" (").map_or(path, |(path, _)| path);
            let next: &[_] = &["Contents of /"];
            let end = if self.in_reminder { End::Before(next) } else { End::WithNote(next) };
            (file(&format!("/{path}")), end)
        } else if line.starts_with("# AGENTS.md instructions") {
            let has_override = self.landmarks.has_file("AGENTS.override.md");
            let path = if has_override { "AGENTS.override.md" } else { "AGENTS.md" };
            (file(path), End::With("</INSTRUCTIONS>"))
        } else if let Some(path) = line.strip_prefix("Instructions from: ") {
            let next = &["Instructions from: ", "<mcp_instructions>", "Skills provide specialized"];
            (file(path), End::Before(next))
        } else {
            let path = line.strip_prefix("# Instructions from ")?;
            (file(path), End::Before(&["# Instructions from ", "# Skills\n\nLoad one with"]))
        };
        Some(Frame { source, end })
    }

    fn skill(&self, line: &str, rest: &str) -> Option<Frame> {
        let landmarks = self.landmarks;
        let (source, end) = if line == "<skill>" {
            let head = &rest[..rest.floor_char_boundary(4096)];
            let head = head.split("</skill>").next()?;
            let named = inside(head, "<name>", "</name>").and_then(|name| landmarks.skill(name));
            let place = || inside(head, "<location>", "</location>");
            (named.or_else(|| landmarks.skill_in_path(place()?)), End::With("</skill>"))
        } else if let Some(folder) = line.strip_prefix("Base directory for this skill: ") {
            (folder.rsplit('/').next().and_then(|name| landmarks.skill(name)), End::Before(&[]))
        } else {
            let entry = line.strip_prefix("- ").filter(|_| self.list == Some(List::Skills))?;
            let name = entry.split(' ').next()?.trim_end_matches(':');
            let place = || inside(entry, "(file: ", ")");
            let source = landmarks.skill(name).or_else(|| landmarks.skill_in_path(place()?));
            (source, End::WithNote(&["- ", "#", "</", "\n"]))
        };
        Some(Frame { source: source?, end })
    }

    fn server(&mut self, line: &str) -> Option<Frame> {
        const GEMINI: &str = "The following are instructions provided by the tool server '";
        let (name, end) = if let Some(name) = between(line, "<server name=\"", "\">") {
            (name, End::With("</server>"))
        } else if let Some(name) = between(line, GEMINI, "':") {
            (name, End::With("---[end of server instructions]---"))
        } else if let Some(name) = line.strip_prefix("## mcp__") {
            // Codex describes a server's tools within the description of its own `exec` tool.
            (name, End::Before(&["## "]))
        } else if line.starts_with("mcp__") && !line.contains(' ') {
            // A tool that Claude Code has deferred is only named.
            return Some(Frame {
                source: self.landmarks.server_of_tool(line)?,
                end: End::With(""),
            });
        } else {
            let (Some(name), Some(List::Servers(current))) =
                (line.strip_prefix("## "), &mut self.list)
            else {
                return None;
            };
            // A server's instructions may have headings of their own.
            let is_heading = name.contains(' ') || name.starts_with(char::is_uppercase);
            if !is_heading || self.landmarks.known_server(name).is_some() || current.is_none() {
                *current = Some(self.landmarks.server(name));
            }
            return Some(Frame { source: current.clone()?, end: End::WithNote(&["## "]) });
        };
        Some(Frame { source: self.landmarks.server(name), end })
    }
}

impl End {
    fn is_before(self, line: &str, rest: &str) -> bool {
        let starts = |starts: &[&str]| starts.iter().any(|start| rest.starts_with(start));
        match self {
            Self::With(_) => false,
            Self::Before(next) => starts(next),
            Self::WithNote(next) => starts(next) || is_note(line, rest),
        }
    }
}

fn is_note(line: &str, rest: &str) -> bool {
    is_hook(line) || CLAUDE_NOTES.iter().any(|start| rest.starts_with(start))
}

fn is_hook(line: &str) -> bool {
    line.split(' ').nth(1) == Some("hook") && CLAUDE_HOOK.is_match(line)
}

fn file(path: &str) -> Source {
    Source::Instructions(bounded(path.strip_prefix("/workspace/").unwrap_or(path)))
}

/// The rest of a line that has this start and this end.
fn between<'a>(line: &'a str, start: &str, end: &str) -> Option<&'a str> {
    line.strip_prefix(start)?.strip_suffix(end)
}

/// What first stands between these two marks.
fn inside<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

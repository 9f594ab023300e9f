//! Reads a CMake script into its statements.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::pattern;

/// A comment, a bracket argument, a quoted argument, a parenthesis or a word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r##"#?\[=*\[(?s:.*?)\]=*\]|#.*|"(?:[^"\\]|\\(?s:.))*"|[()]|(?:[^\s()#"\\]|\\.)+"##)
});

#[derive(Clone, Debug)]
pub struct Call<'a> {
    /// In lower case, because CMake ignores the case of a command's name.
    pub name: String,
    /// Without their quotes.
    pub args: Vec<&'a str>,
    span: Range<usize>,
}

/// One call, or a whole loop or definition.
#[derive(Debug)]
pub struct Statement<'a> {
    pub calls: Vec<Call<'a>>,
    pub span: Range<usize>,
    /// For each enclosing `if`, its branches up to the one that holds the statement.
    pub guards: Vec<Vec<Call<'a>>>,
}

impl Call<'_> {
    pub fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    pub fn first(&self) -> &str {
        self.args.first().copied().unwrap_or_default()
    }
}

/// Layout and comments make no difference.
impl PartialEq for Call<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.args == other.args
    }
}

impl PartialEq for Statement<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.calls == other.calls && self.guards == other.guards
    }
}

impl<'a> Statement<'a> {
    pub fn head(&self) -> &Call<'a> {
        &self.calls[0]
    }

    pub fn args(&self) -> impl Iterator<Item = &'a str> {
        self.calls.iter().flat_map(|call| &call.args).copied()
    }

    /// The statement as `source` has it, inside its conditions.
    pub fn standalone(&self, source: &str) -> String {
        self.guarded(source, &source[self.span.clone()])
    }

    /// `text`, inside the conditions that the statement has in `source`.
    pub fn guarded(&self, source: &str, text: &str) -> String {
        let branches = self.guards.iter().flatten();
        let opening: String =
            branches.map(|it| format!("{}\n", &source[it.span.clone()])).collect();
        format!("{opening}{text}\n{}", "endif()\n".repeat(self.guards.len()))
    }
}

/// Returns `None` if CMake would refuse the script.
pub fn parse(source: &str) -> Option<Vec<Statement<'_>>> {
    let (mut statements, mut guards) = (Vec::new(), Vec::<Vec<Call>>::new());
    let mut calls = calls(source)?.into_iter();
    while let Some(call) = calls.next() {
        match call.name.as_str() {
            "if" => guards.push(vec![call]),
            "elseif" | "else" => guards.last_mut()?.push(call),
            "endif" => drop(guards.pop()?),
            _ => {
                let (mut depth, mut span) = (nesting(&call), call.span.clone());
                let mut inner = vec![call];
                while depth > 0 {
                    let next = calls.next()?;
                    (depth, span.end) = (depth + nesting(&next), next.span.end);
                    inner.push(next);
                }
                statements.push(Statement { calls: inner, span, guards: guards.clone() });
            }
        }
    }
    guards.is_empty().then_some(statements)
}

fn nesting(call: &Call) -> i32 {
    let is_block = |name| ["foreach", "while", "function", "macro", "block"].contains(&name);
    i32::from(is_block(&call.name)) - i32::from(call.name.strip_prefix("end").is_some_and(is_block))
}

fn calls(source: &str) -> Option<Vec<Call<'_>>> {
    let start = source.len() - source.trim_start_matches('\u{feff}').len();
    let mut tokens = TOKEN.find_iter(&source[start..]).filter(|it| !it.as_str().starts_with('#'));
    let mut calls = Vec::new();
    while let Some(name) = tokens.next() {
        tokens.next().filter(|token| token.as_str() == "(")?;
        let (mut args, mut depth) = (Vec::new(), 1);
        let end = loop {
            let token = tokens.next()?;
            depth += i32::from(token.as_str() == "(") - i32::from(token.as_str() == ")");
            if depth == 0 {
                break token.end();
            }
            args.push(token.as_str().trim_matches('"'));
        };
        let span = start + name.start()..start + end;
        calls.push(Call { name: name.as_str().to_ascii_lowercase(), args, span });
    }
    Some(calls)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_keeps_its_conditions_and_a_loop_stays_whole() {
        let source = "\u{feff}#[[ if(no) ]]\r\nIF(A AND (B))\r\nelse() # why (\r\n\
                      foreach(t \"a ) #\")\n  if(t)\n  endif()\nendforeach()\nendif()\nlast()";
        let statements = parse(source).unwrap();
        assert_eq!(statements.len(), 2);
        assert_eq!(statements[0].head().args, ["t", "a ) #"]);
        assert_eq!(parse(&statements[0].standalone(source)).unwrap(), statements[..1]);
        assert!(statements[0].standalone(source).starts_with("IF(A AND (B))\nelse()\nforeach"));
    }

    #[test]
    fn a_broken_script_is_refused() {
        for source in ["a(", "a b()", "if(a)", "endif()", "foreach(a)"] {
            assert!(parse(source).is_none(), "{source}");
        }
    }
}

//! The literals in `setup.py` and `noxfile.py`. The files are never run on the host, so whatever
//! they compute stays unknown.

/// Names may refer to one another in a cycle.
const MAX_DEPTH: usize = 6;

#[derive(Clone, Copy)]
pub struct Source<'a>(pub &'a str);

impl<'a> Source<'a> {
    /// The expression after the last `name =`, be that an assignment or a keyword argument.
    pub fn value(self, name: &str) -> Option<&'a str> {
        let values = self.after(name).filter_map(|rest| {
            let rest = rest.trim_start().strip_prefix('=').filter(|it| !it.starts_with('='))?;
            split(rest.trim_start(), &[',', '\n']).into_iter().next()
        });
        values.filter(|value| *value != name).last()
    }

    /// The arguments of each call of a function or method called `name`.
    pub fn calls(self, name: &str) -> impl Iterator<Item = Vec<&'a str>> {
        self.after(name).filter_map(|rest| Some(split(rest.strip_prefix('(')?, &[','])))
    }

    /// The strings that an expression holds. `None` stands for a part that is computed.
    pub fn strings(self, expression: &'a str) -> Vec<Option<String>> {
        self.strings_at(expression, 0)
    }

    /// The keys and values of a dictionary.
    pub fn entries(self, expression: &'a str) -> Vec<(String, &'a str)> {
        let expression = self.named(expression).unwrap_or(expression);
        let (items, separator) = match expression.strip_prefix("dict(") {
            Some(items) => (items, '='),
            None => (expression.strip_prefix('{').unwrap_or_default(), ':'),
        };
        let entry = |item| match split(item, &[separator])[..] {
            [key, value] => Some((literal(key).unwrap_or(key).to_owned(), value)),
            _ => None,
        };
        split(items, &[',']).into_iter().filter_map(entry).collect()
    }

    fn strings_at(self, expression: &'a str, depth: usize) -> Vec<Option<String>> {
        let term = |term: &'a str| {
            let parts = match term.strip_prefix(['[', '(']) {
                Some(items) if term.ends_with([']', ')']) => split(items, &[',']),
                _ => Vec::from_iter(self.named(term.trim_start_matches('*'))),
            };
            if parts.is_empty() || depth == MAX_DEPTH {
                return vec![literal(term).map(str::to_owned)];
            }
            parts.into_iter().flat_map(|part| self.strings_at(part, depth + 1)).collect()
        };
        match split(expression, &['+']) {
            // Joined text is not a list of strings.
            terms if terms.len() > 1 && terms.iter().any(|it| literal(it).is_some()) => vec![None],
            terms => terms.into_iter().flat_map(term).collect(),
        }
    }

    fn named(self, name: &str) -> Option<&'a str> {
        (!name.is_empty() && name.chars().all(is_in_name)).then(|| self.value(name))?
    }

    /// The text after each use of `name` that is not in a comment.
    fn after(self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.match_indices(name).filter_map(move |(at, name)| {
            let line = self.0[..at].rsplit('\n').next()?;
            (!line.ends_with(is_in_name) && !line.contains('#')).then(|| &self.0[at + name.len()..])
        })
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn literal(expression: &str) -> Option<&str> {
    let mark = expression.chars().next().filter(|mark| ['"', '\''].contains(mark))?;
    expression[1..].strip_suffix(mark).filter(|text| !text.contains(mark))
}

/// Splits at the separators that are outside brackets and strings, up to the bracket that closes
/// the text. The parts have no comment at either end.
fn split<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let (mut parts, mut part) = (Vec::new(), None::<(usize, usize)>);
    let (mut depth, mut inside) = (0_usize, None);
    for (at, c) in text.char_indices() {
        match (inside, c) {
            (Some('#'), '\n') => inside = None,
            (Some('#'), _) => continue,
            (Some(mark), _) => inside = (c != mark).then_some(mark),
            (None, '#' | '"' | '\'') => inside = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth == 0 => break,
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        if depth == 0 && inside.is_none() && separators.contains(&c) {
            parts.extend(part.take());
        } else if !c.is_whitespace() && inside != Some('#') {
            part = Some((part.map_or(at, |(start, _)| start), at + c.len_utf8()));
        }
    }
    parts.into_iter().chain(part).map(|(start, end)| &text[start..end]).collect()
}

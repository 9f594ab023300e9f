//! Splits an instruction file or a skill into the sections that `ablate` tries.

mod headings;
mod names;
pub mod source;
#[cfg(test)]
mod tests;

use crate::model::ablation::{Piece, Role, Section, SplitFile};
use crate::model::{Error, Result, codes};
use headings::{Heading, body_start, headings};
pub use names::find;

/// A first-level heading that holds more of the file than this is a second title.
const MOST_OF_THE_FILE: f64 = 2.0 / 3.0;

pub struct Splitter<'a> {
    /// The title of the one section of a file that has no heading.
    pub file_name: &'a str,
    /// Every heading down to this level begins a section. By default, only the outermost ones do.
    pub level: Option<u8>,
    /// Each `section` of a check. Such a heading begins a section, however deep it lies.
    pub named: &'a [&'a str],
    pub count_tokens: &'a dyn Fn(&str) -> u64,
}

impl Splitter<'_> {
    pub fn split(&self, text: &str) -> Result<SplitFile> {
        let headings = headings(text);
        let fixed = |body: &str| Piece {
            role: Role::Fixed,
            heading: String::new(),
            body: body.into(),
            parent: None,
        };
        let opening = headings.first().map_or_else(|| body_start(text), |it| it.lines.start);
        let mut pieces = Vec::from_iter((opening > 0).then(|| fixed(&text[..opening])));
        if headings.is_empty() {
            let (body, name) = (&text[opening..], self.file_name.to_owned());
            let section = Section { title: name.clone(), name, tokens: (self.count_tokens)(body) };
            let is_blank = body.trim().is_empty();
            let role = if is_blank { Role::Fixed } else { Role::Section(section) };
            pieces.push(Piece { role, ..fixed(body) });
            return Ok(SplitFile(pieces));
        }

        let sections = names::unique(&headings).into_iter().zip(&headings);
        let sections =
            sections.map(|(name, it)| Section { title: it.title.clone(), name, tokens: 0 });
        let sections = Vec::from_iter(sections);
        let named = self.named.iter().flat_map(|it| find(it, &Vec::from_iter(&sections)));
        let named = Vec::from_iter(named);
        let outline = Outline { headings: &headings, length: text.len() };
        let is_divided = outline.divided(self.level, &named);
        let is_cut = |at: &usize| headings[*at].parent.is_none_or(|parent| is_divided[parent]);
        let cuts = Vec::from_iter((0..headings.len()).filter(is_cut));

        let first = pieces.len();
        for (place, &at) in cuts.iter().enumerate() {
            let Heading { lines, parent, .. } = &headings[at];
            let end = cuts.get(place + 1).map_or(text.len(), |next| headings[*next].lines.start);
            let (body, is_named) = (&text[lines.end..end], named.contains(&at));
            let is_bare = is_divided[at] && !body.contains(char::is_alphanumeric);
            let role = match outline.title() == Some(at) {
                _ if is_bare && is_named => return Err(too_wide(&sections[at])),
                true if !is_named => Role::Fixed,
                _ if is_bare => Role::Frame,
                _ => Role::Section(Section {
                    tokens: (self.count_tokens)(&text[lines.start..end]),
                    ..sections[at].clone()
                }),
            };
            let parent = parent.and_then(|parent| Some(first + cuts.binary_search(&parent).ok()?));
            pieces.push(Piece { role, heading: text[lines.clone()].into(), parent, ..fixed(body) });
        }
        let file = SplitFile(pieces);
        // A name that several headings have is clear enough if only one of them begins a section.
        let unclear =
            self.named.iter().filter(|it| find(it, &Vec::from_iter(file.sections())).is_err());
        let errors = unclear.filter_map(|it| find(it, &Vec::from_iter(&sections)).err());
        Error::all(errors.map(|error| error.within("a check's `section`")).collect()).map(|()| file)
    }
}

fn too_wide(section: &Section) -> Error {
    let message = format!(
        "a check has the `section` {:?}, but that heading only groups other sections",
        section.name
    );
    Error::new(&codes::SECTION_UNKNOWN, message).hint("name one of the headings below it")
}

struct Outline<'a> {
    headings: &'a [Heading],
    /// Of the whole file.
    length: usize,
}

impl Outline<'_> {
    fn children(&self, parent: Option<usize>) -> Vec<usize> {
        (0..self.headings.len()).filter(|at| self.headings[*at].parent == parent).collect()
    }

    /// The only heading below `parent`, if it has headings below itself.
    fn wrapper(&self, parent: Option<usize>) -> Option<usize> {
        let [only] = self.children(parent)[..] else { return None };
        (!self.children(Some(only)).is_empty()).then_some(only)
    }

    /// The heading that all others stand under.
    fn title(&self) -> Option<usize> {
        self.wrapper(None)
    }

    /// For each heading, whether the headings right below it begin sections of their own.
    fn divided(&self, level: Option<u8>, named: &[usize]) -> Vec<bool> {
        let is_deep_enough = |at: &usize| level.is_some_and(|it| self.headings[*at].level <= it);
        let mut cuts = Vec::from_iter((0..self.headings.len()).filter(is_deep_enough));
        cuts.extend(named);
        let is_free = |at: &usize| level.is_none() && !named.contains(at);
        let second_title = self.children(None).into_iter().find(|at| self.is_most_of_the_file(*at));
        let outermost = self.title().or(second_title.filter(is_free));
        let wrappers =
            std::iter::successors(outermost, |at| self.wrapper(Some(*at)).filter(is_free));
        // A heading's first child comes right after it.
        cuts.extend(wrappers.map(|at| at + 1));

        let mut is_divided = vec![false; self.headings.len()];
        for cut in cuts {
            let parent = |at: &usize| self.headings[*at].parent;
            std::iter::successors(parent(&cut), parent).for_each(|at| is_divided[at] = true);
        }
        is_divided
    }

    /// Many files have a stray first-level heading before or after their real title.
    fn is_most_of_the_file(&self, at: usize) -> bool {
        let next = self.headings[at + 1..].iter().find(|it| it.parent.is_none());
        let length = next.map_or(self.length, |it| it.lines.start) - self.headings[at].lines.start;
        self.headings[at].level == 1
            && self.children(Some(at)).len() > 1
            && length as f64 > MOST_OF_THE_FILE * self.length as f64
    }
}

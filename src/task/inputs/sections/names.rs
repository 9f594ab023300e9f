//! What each heading is called, and which heading a check's `section` means.

use std::collections::BTreeSet;

use super::headings::Heading;
use crate::model::ablation::Section;
use crate::model::{Error, Result, codes};

/// The most headings that a hint lists.
const LISTED: usize = 12;

/// A name for each heading. A title that repeats gets its parent's title before it, or else its
/// number after it.
pub fn unique(headings: &[Heading]) -> Vec<String> {
    let with_parent = |heading: &Heading| {
        heading.parent.map(|at| format!("{} > {}", headings[at].title, heading.title))
    };
    let mut taken = BTreeSet::new();
    let names = headings.iter().enumerate().map(|(at, heading)| {
        let twins = || headings.iter().filter(|other| other.title == heading.title);
        let mut name = match with_parent(heading) {
            _ if twins().count() == 1 => heading.title.clone(),
            Some(path) if twins().filter(|it| it.parent == heading.parent).count() == 1 => path,
            _ => {
                let earlier = headings[..at].iter().filter(|other| other.title == heading.title);
                format!("{} ({})", heading.title, earlier.count() + 1)
            }
        };
        while !taken.insert(name.clone()) {
            name.push('\'');
        }
        name
    });
    names.collect()
}

/// The place of the one section that `wanted` names. Case, markup and punctuation count only where
/// they tell two sections apart.
pub fn find(wanted: &str, sections: &[&Section]) -> Result<usize> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (wanted, loosely) = (wanted.trim(), letters(wanted));
    let is_like = |text: &str| !loosely.is_empty() && letters(text) == loosely;
    let tests: [&dyn Fn(&Section) -> bool; 2] =
        [&|it| it.name == wanted, &|it| is_like(&it.name) || is_like(&it.title)];
    let mut matches = tests
        .iter()
        .map(|test| Vec::from_iter((0..sections.len()).filter(|at| test(sections[*at]))));
    let refusal = |why: &str| Error::new(&codes::SECTION_UNKNOWN, format!("{wanted:?} {why}"));
    match matches.find(|places| !places.is_empty()).as_deref() {
        Some([only]) => Ok(*only),
        Some(several) => {
            let hint = format!("write one of {}", listed(several.iter().map(|at| sections[*at])));
            Err(refusal("names several headings").hint(hint))
        }
        None => {
            let likeness = |it: &Section| strsim::jaro_winkler(&loosely, &letters(&it.title));
            let nearest = sections.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let guess = nearest.map(|it| format!("did you mean {:?}? ", it.name));
            let all = listed(sections.iter().copied());
            let hint = format!("{}The headings are {all}", guess.unwrap_or_default());
            Err(refusal("names no heading").hint(hint))
        }
    }
}

fn listed<'a>(sections: impl ExactSizeIterator<Item = &'a Section>) -> String {
    let more = sections.len().saturating_sub(LISTED);
    let names = Vec::from_iter(sections.take(LISTED).map(|it| format!("{:?}", it.name))).join(", ");
    if more == 0 { names } else { format!("{names} and {more} more") }
}

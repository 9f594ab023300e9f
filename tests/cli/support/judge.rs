//! The judge's side of the mock.

use super::mock::{Reply, Request};

/// The message that the judge was sent. `None` for any other request.
pub fn question(request: &Request) -> Option<&str> {
    let messages = ["messages", "input"].iter().find_map(|key| request.body[key].as_array())?;
    messages.last()?["content"].as_str().filter(|text| text.starts_with("Your code is "))
}

/// One part of a question, such as `PATCH`.
pub fn part<'a>(question: &'a str, name: &str) -> &'a str {
    let (mark, rest) =
        question.split_once(&format!("BEGIN {name} ")).unwrap().1.split_once('\n').unwrap();
    rest.split_once(&format!("END {name} {mark}")).unwrap().0
}

/// An answer in the required form.
pub fn verdict(question: &str, word: &str) -> Reply {
    let code = question.split([' ', '.']).nth(3).unwrap();
    Reply::text(format!("I read it <all>.\nVERDICT {code}: {word}"))
}

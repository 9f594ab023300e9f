//! Finds the definitions that a fix must get right for the hidden tests to use them.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::references::clean;
use crate::mine::change::File;
use crate::mine::source::definitions::{Definition, definitions_in};
use crate::mine::source::tokens::{Names, identifiers, masked, words};
use crate::model::pattern;
use crate::task::languages::Language;
use crate::task::languages::syntax::{CallersDependOn, Syntax};

/// Documentation that gains fewer words than this was only corrected.
const NEW_DOCUMENTATION: usize = 5;
const MAX_DOCUMENTATION_LINES: usize = 25;

/// The group is a parameter's name.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(,] ?(\w+)\b"));

/// A definition as a prompt gives it.
#[derive(Clone, Debug)]
pub struct Signature {
    code: String,
    scope: Option<String>,
    pub documentation: String,
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.code)?;
        self.scope.iter().try_for_each(|scope| write!(f, " in `{scope}`"))?;
        let mut lines = self.documentation.lines().filter(|line| !line.is_empty());
        lines.try_for_each(|line| write!(f, "\n  {line}"))
    }
}

/// `used` are the names in the new tests, and `new` those of them that the parent lacks. The tests
/// that use `invented` names have been cut.
pub fn needed_in(file: &File, used: &Names, new: &Names, invented: &Names) -> Vec<Signature> {
    let syntax = &Language::of(&file.path).syntax;
    let [old, mut found] =
        [&file.text.before, &file.text.after].map(|text| definitions_in(&file.path, text));
    let documented: Names =
        old.iter().flat_map(|old| words(&old.documentation)).map(str::to_owned).collect();
    // The last of several overloads is the one with the code and the documentation.
    found.reverse();
    found.dedup_by(|a, b| is_untyped(syntax) && is_same(a, b));
    found.reverse();

    let signature = |found: &Definition| {
        let earlier: Vec<&Definition> = old.iter().filter(|old| is_same(old, found)).collect();
        let gained = words(&found.documentation).filter(|word| !documented.contains(*word)).count();
        let members = new_members(found, &earlier, used, syntax);
        let called = match syntax.constructor {
            Some(name) if name == found.name => owner(found),
            _ if found.name.is_empty() => type_name(&found.signature),
            _ => found.name.clone(),
        };
        let is_promised = !found.is_private && gained >= NEW_DOCUMENTATION;
        let has_new_derives = earlier.iter().all(|old| old.derives != found.derives);
        let parameters = new_parameters(found, &earlier);
        let is_needed = match syntax.callers_depend_on {
            _ if invented.contains(&owner(found)) => false,
            _ if found.scope.as_ref().is_some_and(|scope| scope.contains(" for ")) => false,
            _ if found.name.is_empty() && !found.signature.contains(" for ") => false,
            _ if members.is_some() => true,
            // The tests may compare or print a value without naming its type.
            _ if has_new_derives && !found.derives.is_empty() && !found.is_private => true,
            CallersDependOn::ParameterNames if !used.contains(&called) => {
                !earlier.is_empty() && is_promised && !parameters.is_disjoint(new)
            }
            _ if !used.contains(&called) => false,
            _ if earlier.is_empty() || is_promised => true,
            CallersDependOn::WholeSignature => {
                earlier.iter().all(|old| old.signature != found.signature)
            }
            CallersDependOn::ParameterNames => !parameters.is_disjoint(used),
            CallersDependOn::FunctionName => false,
        };
        is_needed.then(|| Signature {
            code: [&*found.derives, &found.signature, &members.unwrap_or_default()]
                .join(" ")
                .trim()
                .to_owned(),
            scope: found.scope.clone(),
            documentation: new_documentation(found, &old),
        })
    };
    found.iter().filter_map(signature).collect()
}

/// The paragraphs that the agent cannot read in its tree. Those of a private definition would
/// explain the fix.
fn new_documentation(found: &Definition, old: &[Definition]) -> String {
    let is_new = |text: &&str| old.iter().all(|old| !old.documentation.contains(text));
    let paragraphs = found.documentation.split("\n\n").filter(is_new).filter(|_| !found.is_private);
    clean(&Vec::from_iter(paragraphs.flat_map(str::lines).take(MAX_DOCUMENTATION_LINES)).join("\n"))
}

fn is_untyped(syntax: &Syntax) -> bool {
    !matches!(syntax.callers_depend_on, CallersDependOn::WholeSignature)
}

fn is_same(one: &Definition, other: &Definition) -> bool {
    one.name == other.name && owner(one) == owner(other)
}

fn new_parameters(found: &Definition, earlier: &[&Definition]) -> Names {
    let names = PARAMETER.captures_iter(&found.signature).map(|name| name[1].to_owned());
    names.filter(|name| earlier.iter().all(|old| !old.signature.contains(name))).collect()
}

/// The public fields or variants of a type, if the tests use one that is new or has changed.
fn new_members(
    found: &Definition,
    earlier: &[&Definition],
    used: &Names,
    syntax: &Syntax,
) -> Option<String> {
    let is_type = words(&found.signature).any(|word| ["struct", "enum"].contains(&word));
    if !is_type || found.is_function() || found.is_private || is_untyped(syntax) {
        return None;
    }
    let is_public = |line: &&str| {
        let name = line.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(line);
        found.shares_its_visibility() || name.is_empty() || !(syntax.is_private)(name, line)
    };
    let code = masked(&found.text);
    let lines = code.split_once('{')?.1.lines().map(str::trim);
    let members: Vec<&str> =
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).filter(is_public).collect();
    let is_new = |line: &&&str| earlier.iter().all(|old| !old.text.contains(**line));
    let is_used =
        |line: &&str| !identifiers(line.split(':').next().unwrap_or(line)).is_disjoint(used);
    members.iter().filter(is_new).any(is_used).then(|| format!("{{ {}", members.join(" ")))
}

fn owner(found: &Definition) -> String {
    found.scope.as_deref().map(type_name).unwrap_or_default()
}

/// The type that `class A(B)` or `impl<T> Trait for A<T>` is about.
fn type_name(scope: &str) -> String {
    let head = scope.split(" where ").next().unwrap_or(scope);
    let mut depth = 0;
    let outside = head.chars().filter(|character| {
        depth += i32::from("<([".contains(*character));
        let is_outside = depth == 0;
        depth -= i32::from(">)]".contains(*character));
        is_outside
    });
    let outside: String = outside.collect();
    let named = outside.split(" extends ").next().unwrap_or_default();
    words(named).last().unwrap_or_default().to_owned()
}

//! What `mine` needs to know of a language's syntax in order to write a prompt.

/// The lists hold regular expressions. Those of every language are tried on every file, so a
/// language that has no record is still partly understood.
pub struct Syntax {
    /// Words that may come before a definition, such as `pub` and `async`.
    pub modifiers: &'static [&'static str],
    /// The start of a definition. The group captures its name, if it has one.
    pub definitions: &'static [&'static str],
    /// The plain word that starts a function.
    pub function_keywords: &'static [&'static str],
    /// Words that come before the name of a new local variable.
    pub variable_keywords: &'static [&'static str],
    /// Words that start an import.
    pub import_keywords: &'static [&'static str],
    /// A test function. The first group is its name, and an optional second group its description.
    pub test_functions: &'static [&'static str],
    /// A test's title or an assertion's message. The group starts at the string's opening quote.
    pub test_titles: &'static [&'static str],
    /// An assertion that an error is raised. The group is the error's type.
    pub expected_errors: &'static [&'static str],

    /// What starts a comment after code, with the space before it.
    pub trailing_comment: &'static str,
    /// Any of these characters ends a signature.
    pub signature_ends: &'static [char],
    /// Finds a definition's documentation in the lines above or below its signature.
    pub documentation: for<'a> fn(above: &[&'a str], below: &[&'a str]) -> Vec<&'a str>,
    /// The method that callers reach by the name of its class.
    pub constructor: Option<&'static str>,
    pub callers_depend_on: CallersDependOn,
    /// Whether only the project's own code is meant to use a name, given its declaration.
    pub is_private: fn(name: &str, declaration: &str) -> bool,
}

/// How much of a function's signature a fix must get right for the hidden tests to call it.
#[derive(Clone, Copy)]
pub enum CallersDependOn {
    FunctionName,
    /// Arguments can be passed by name.
    ParameterNames,
    /// A call does not compile unless the types match.
    WholeSignature,
}

impl Syntax {
    /// A language with braces and `//` comments.
    pub(super) const DEFAULT: Self = Self {
        modifiers: &[],
        definitions: &[],
        function_keywords: &[],
        variable_keywords: &[],
        import_keywords: &[],
        test_functions: &[],
        test_titles: &[],
        expected_errors: &[],
        trailing_comment: " //",
        signature_ends: &['{', ';'],
        documentation: |above, _| comment_above(above),
        constructor: None,
        callers_depend_on: CallersDependOn::FunctionName,
        is_private: |name, declaration| has_underscore(name) || declaration.starts_with("private "),
    };
}

/// Whether a name is marked as private, as `_cache` is and `__init__` is not.
pub fn has_underscore(name: &str) -> bool {
    name.starts_with('_') && !name.ends_with("__")
}

fn comment_above<'a>(above: &[&'a str]) -> Vec<&'a str> {
    let lines = above.iter().rev().map(|line| line.trim()).filter(|line| !line.starts_with("#["));
    let mut comment: Vec<&str> = lines
        .take_while(|line| {
            line.starts_with("//") || line.starts_with("/*") || line.starts_with('*')
        })
        .map(|line| line.trim_start_matches(['/', '*']).trim_end_matches("*/").trim())
        .collect();
    comment.reverse();
    comment
}

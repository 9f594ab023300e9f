//! Tells by its verb whether a sentence reports a fault, asks for behaviour or orders an edit.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::pattern;

/// Verbs that tell how code works, and seldom what a user wants of it.
const MEANS: &str = "allocate|anchor|bind|bound|cache|cast|check|clamp|clear|clone|coerce|collect|compare|compute|copy\
    |decrement|defer|delegate|derive|descend|detect|guard|increment|initiali[sz]e|iterate|look|loop|lowercase|match|pair|pop\
    |precompute|push|recompute|recurse|reorder|reset|reuse|route|scan|store|swap|tighten|track|unwrap|use|walk|widen|wrap";

/// Verbs that tell an edit below a fault, but may ask for something in a title.
const EDITS: &str = "add|adjust|append|apply|change|convert|delete|drop|extend|include|insert|introduce\
    |modify|move|pass|remove|replace|set|switch|update";

/// Verbs for a step that a program takes. A user would tell what goes wrong without that step.
const STEPS: &str = "close|consider|convert|decode|encode|escape|flush|free|move|normali[sz]e|override|pass|quote|relax\
    |replace|restrict|set|sort|split|strip|switch|trim";

/// What may stand before the verb of a remedy. The group is a subject.
static LEAD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?:(?:so|and|also|then|now|just|simply|instead|therefore|only|always|first|explicitly|let's|try\ to
        | (?:when|if)\ [^,]+,
        | (we\ (?:now|instead)|now,?\ we|(?:this|the)\ (?:commit|patch|change|pr|fix))),?\ )*",
    )
});

static MEANS_ORDER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i)^(?:{MEANS}) ")));

static STEP_ORDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)^(?:(?:don't|do not|\w+ly) )?(?:{MEANS}|{STEPS}) ")));

/// A report of the new means, as in "The parser now compares the first character".
static NEW_MEANS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?:\S+ ){{1,4}}now (?:\w+ly |only |also )?(?:{MEANS})e?s "))
});

/// A known verb, or any plain word that is followed by an object.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?i)^(?:{MEANS}|{EDITS}|(?:add|chang|mov|remov|replac|switch|updat)(?:ed|es|s)) |^[a-z]+[^sdgy\W] (?:the|an?|it|them|each|every) "
    ))
});

/// Openings that look like an order, but are none: a word that is no verb, or a step that shows the
/// fault.
static NO_ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?: about|above|after|all|at|because|before|below|both|but|even|for|from|given|hence|here|however|if|in|inside
          |like|meanwhile|neither|not|of|often|on|once|or|otherwise|outside|over|per|since|such|that|though|to|under|unlike|until
          |upon|what|when|whenever|where|whether|while|with|within|without
          |call|consider|create|imagine|note|notice|open|run|see|suppose|take )\b",
    )
});

/// An opening noun that only looks like a verb, as in "Match objects are lost".
static HAS_OWN_VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:\S+ ){1,3}(?:is|are|was|were|has|have|had|do|does|did|can|could|should|would|will|fails?|failed)(?:n't|not)?\b",
    )
});

/// A verb that asks for behaviour which a test can see, or a request for a new interface.
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?:(?:chang|updat|modif)\w*\ (?:\S+\ ){0,3}to\ )?
          (?:accept|allow|avoid|default|deprecate|disallow|emit|ensure|expose|fail|fix|give|handle|ignore|keep|leave|let|log|make
          |omit|output|preserve|prevent|print|provide|raise|recogni[sz]e|refuse|reject|rename|report|require|return|show|skip|stop
          |support|throw|treat|warn|yield)(?:e?[sd])?\b
        | ^(?:add|introduc|chang|remov|drop)\w*\ (?:\S+\ ){0,3}(?:option|flag|parameter|argument|setting|command|support|default|warning|error|message)s?\b",
    )
});

/// Signs that a sentence reports a fault.
static FAULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) \b(?:was|were|did|had|got|previously|currently|used\ to|wrong\w*|incorrect\w*|broken?|cannot|can't|could\ not|couldn't|didn't|wasn't
        |(?:fail|crash|panic|hang|leak|break|caus)(?:e?[sd]|ing)?|returned|raised|threw|produced|resulted|left|lost)\b",
    )
});

pub fn reports_fault(sentence: &str) -> bool {
    FAULT.is_match(&sentence.replace("line break", "newline"))
}

pub fn reports_means(sentence: &str) -> bool {
    NEW_MEANS.is_match(sentence)
}

pub fn is_request(sentence: &str) -> bool {
    REQUEST.is_match(&LEAD.replace(sentence, ""))
}

/// Whether a sentence orders a step of the code, even if no fault has been stated before it.
pub fn orders_step(sentence: &str) -> bool {
    let rest = LEAD.replace(sentence, "");
    STEP_ORDER.is_match(&rest) && !HAS_OWN_VERB.is_match(&rest)
}

/// Whether a sentence tells the edit, given that it follows the account of a fault.
pub fn is_remedy(sentence: &str) -> bool {
    let has_subject = LEAD.captures(sentence).is_some_and(|lead| lead.get(1).is_some());
    let rest = LEAD.replace(sentence, "");
    if REQUEST.is_match(&rest) {
        return rest.split(" and ").skip(1).any(|clause| MEANS_ORDER.is_match(clause));
    }
    has_subject || is_order(sentence) || NEW_MEANS.is_match(sentence)
}

pub fn is_order(sentence: &str) -> bool {
    let rest = LEAD.replace(sentence, "");
    REQUEST.is_match(&rest)
        || ORDER.is_match(&rest) && !NO_ORDER.is_match(&rest) && !HAS_OWN_VERB.is_match(&rest)
}

//! What is shown of one section, and whether that is a reason to prune it.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Needed,
    Harmful,
    Costly,
    FollowedAnyway,
    Ignored,
    NotApplicable,
    Unknown,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Finding {
    pub fn in_words(self) -> String {
        self.to_string().replace('_', " ")
    }
}

/// What the checks show of a section's rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleState {
    Unchecked,
    Open,
    NeverApplied,
    Needed,
    FollowedAnyway,
    Ignored,
}

/// The claims about a section that have passed their tests.
#[derive(Clone, Copy)]
pub struct Shown {
    pub rule: RuleState,
    pub solves_more: bool,
    pub solves_less: bool,
    pub costs_more: bool,
}

impl Shown {
    /// Of several claims, the one that matters most.
    pub fn finding(self) -> Finding {
        match self.rule {
            _ if self.solves_less => Finding::Harmful,
            _ if self.solves_more => Finding::Needed,
            RuleState::Needed => Finding::Needed,
            _ if self.costs_more => Finding::Costly,
            RuleState::FollowedAnyway => Finding::FollowedAnyway,
            RuleState::Ignored => Finding::Ignored,
            RuleState::NeverApplied => Finding::NotApplicable,
            RuleState::Unchecked | RuleState::Open => Finding::Unknown,
        }
    }

    /// A rule that has a check matters to its author, so only that author may trade it for a saving.
    pub fn prunes(self) -> bool {
        match self.rule {
            _ if self.solves_more => false,
            RuleState::FollowedAnyway | RuleState::Ignored => true,
            RuleState::Unchecked => self.solves_less || self.costs_more,
            RuleState::Open | RuleState::NeverApplied | RuleState::Needed => false,
        }
    }

    pub fn reason(self) -> String {
        let has_a_price = self.solves_less || self.costs_more;
        let rule = match self.rule {
            RuleState::Unchecked if has_a_price || self.solves_more => None,
            RuleState::Unchecked => Some("No check tests its rule, and no effect is shown."),
            RuleState::Open => Some("The results do not show whether its rule needs it."),
            RuleState::NeverApplied => Some("No task called on its rule."),
            RuleState::Needed => Some("Its rule is followed more often with it."),
            RuleState::FollowedAnyway => Some("Its rule is followed without it too."),
            RuleState::Ignored => {
                Some("Its rule is not followed even with it. If the rule matters, reword it.")
            }
        };
        let is_a_trade = has_a_price && !self.prunes() && self.finding() != Finding::Needed;
        let sentences = [
            self.solves_less.then_some("It lowers the solve rate."),
            self.solves_more.then_some("It raises the solve rate."),
            self.costs_more.then_some("It raises the cost beyond its own tokens."),
            rule,
            is_a_trade.then_some("Keep it only if the rule is worth that."),
        ];
        Vec::from_iter(sentences.into_iter().flatten()).join(" ")
    }
}

//! The skills and tools that an agent used, and the checks that are about them.

use std::collections::BTreeSet;

use crate::model::check::{CheckOutcome, CheckResult};
use crate::model::context::bare_name;
use crate::model::pattern;

/// The default is the conduct of an agent that ended at once, without an error.
#[derive(Debug, Default)]
pub struct Conduct {
    pub skills: BTreeSet<String>,
    pub tools: BTreeSet<String>,
    /// Why the lack of a name in `skills` shows nothing.
    pub skills_unknown: Option<&'static str>,
    pub tools_unknown: Option<&'static str>,
}

impl Conduct {
    pub(super) fn skill(&self, name: &str, is_wanted: bool) -> CheckOutcome {
        if self.skills.iter().any(|used| used.eq_ignore_ascii_case(bare_name(name))) {
            return CheckResult::from(is_wanted).because(format!("saw {name} fire"));
        }
        let saw = match (self.skills_unknown, &Vec::from_iter(self.skills.iter().cloned())[..]) {
            (Some(why), _) => return cannot_tell(why),
            (None, []) => "saw no skill fire".to_owned(),
            (None, others) => format!("saw only {} fire", others.join(", ")),
        };
        CheckResult::from(!is_wanted).because(saw)
    }

    pub(super) fn tool(&self, name: &str, is_wanted: bool) -> CheckOutcome {
        let parts = Vec::from_iter(name.split('*').map(regex::escape));
        let whole = pattern(&format!("(?i)^{}$", parts.join(".*")));
        match (self.tools.iter().find(|used| whole.is_match(used)), self.tools_unknown) {
            (Some(used), _) => {
                CheckResult::from(is_wanted).because(format!("saw a call of {used}"))
            }
            (None, Some(why)) => cannot_tell(why),
            (None, None) => CheckResult::from(!is_wanted).because(format!("saw no call of {name}")),
        }
    }
}

fn cannot_tell(why: &str) -> CheckOutcome {
    CheckResult::Unknown.because(format!("cannot tell, since {why}"))
}

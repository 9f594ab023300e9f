//! The parts of a request that a cell's cost is split over.

use std::collections::BTreeMap;
use std::fmt;

/// Dollars by the text form of their `Source`.
pub type CostBySource = BTreeMap<String, f64>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// The CLI's own prompt and tools.
    Agent,
    /// An instruction file, by its path in the workspace.
    Instructions(String),
    /// A skill's entry in the agent's list, and its body once the skill is used.
    Skill(String),
    /// An MCP server's schemas and instructions.
    Mcp(String),
    Hooks,
    Prompt,
    /// A tool's results, by the name that the model calls the tool.
    Tool(String),
    /// The model's earlier turns.
    History,
    Output,
    Other,
}

impl Source {
    /// `None` for a name that this version does not know.
    pub fn parse(text: &str) -> Option<Self> {
        let name = text.split_once(':').map_or("", |(_, name)| name);
        let named = [Self::Instructions, Self::Skill, Self::Mcp, Self::Tool];
        let plain =
            [Self::Agent, Self::Hooks, Self::Prompt, Self::History, Self::Output, Self::Other];
        let mut all = named.into_iter().map(|source| source(name.to_owned())).chain(plain);
        all.find(|source| source.to_string() == text)
    }

    /// Completes the sentence "$0.29 is …".
    pub fn in_words(&self) -> String {
        match self {
            Self::Agent => "the agent's own prompt and tools".into(),
            Self::Instructions(path) => format!("the instructions in {path}"),
            Self::Skill(name) => format!("the skill {name}"),
            Self::Mcp(name) => format!("the tool schemas of the server {name}"),
            Self::Hooks => "the output of hooks".into(),
            Self::Prompt => "the task's prompt".into(),
            Self::Tool(name) => format!("results of {name}"),
            Self::History => "the model's earlier turns".into(),
            Self::Output => "the model's output".into(),
            Self::Other => "text of no known source".into(),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent => f.write_str("agent"),
            Self::Instructions(path) => write!(f, "instructions:{path}"),
            Self::Skill(name) => write!(f, "skill:{name}"),
            Self::Mcp(name) => write!(f, "mcp:{name}"),
            Self::Hooks => f.write_str("hooks"),
            Self::Prompt => f.write_str("prompt"),
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::History => f.write_str("history"),
            Self::Output => f.write_str("output"),
            Self::Other => f.write_str("other"),
        }
    }
}

pub fn largest_first(costs: &CostBySource) -> Vec<(&str, f64)> {
    let mut costs = Vec::from_iter(costs.iter().map(|(source, usd)| (source.as_str(), *usd)));
    costs.sort_by(|a, b| b.1.total_cmp(&a.1));
    costs
}

/// `costs`, made to add up to `total_usd` to the last bit, in whatever order they are added. What
/// they lack of the total, beyond rounding, goes to `other`.
pub fn adding_up_to(total_usd: f64, mut costs: CostBySource) -> CostBySource {
    let lacking = total_usd - costs.values().sum::<f64>();
    if lacking > total_usd * 1e-9 {
        *costs.entry(Source::Other.to_string()).or_default() += lacking;
    }
    // Sums of multiples of the total's last bit need no rounding.
    let unit = total_usd.next_up() - total_usd;
    let scale = total_usd / costs.values().sum::<f64>();
    costs.values_mut().for_each(|usd| *usd = (*usd * scale / unit).round() * unit);
    costs.retain(|_, usd| *usd > 0.0);
    let excess = costs.values().fold(-total_usd, |sum, usd| sum + usd);
    costs.values_mut().max_by(|a, b| a.total_cmp(b)).into_iter().for_each(|usd| *usd -= excess);
    costs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_is_read_as_it_was_written() {
        for name in ["agent", "instructions:a:b.md", "tool:mcp__graph__query", "hooks"] {
            assert_eq!(Source::parse(name).unwrap().to_string(), name);
        }
        assert_eq!((Source::parse("agent:x"), Source::parse("tool")), (None, None));
    }

    #[test]
    fn money_of_no_known_source_is_other_and_a_free_cell_has_no_source() {
        let costs = CostBySource::from([("agent".into(), 0.25)]);
        assert_eq!(adding_up_to(1.0, costs.clone())["other"], 0.75);
        assert_eq!(adding_up_to(0.0, costs), CostBySource::new());
    }

    proptest! {
        #![proptest_config(crate::model::seeded(200))]

        #[test]
        fn the_parts_add_up_exactly_in_any_order(parts in prop::collection::vec(0.0..3.0, 1..30)) {
            let total: f64 = parts.iter().sum();
            let named = parts.iter().enumerate().map(|(at, usd)| (at.to_string(), *usd));
            let costs = adding_up_to(total, named.collect());
            prop_assert_eq!(costs.values().sum::<f64>(), total);
            prop_assert_eq!(costs.values().rev().sum::<f64>(), total);
        }
    }
}

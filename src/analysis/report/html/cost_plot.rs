//! The plot of a difference in cost: a bar for each source, which starts where the last one ended.

use super::position;
use crate::analysis::report::Report;
use crate::analysis::report::costs::{CostSplit, ESTIMATE};

pub struct CostPlot<'a> {
    pub split: CostSplit<'a>,
    /// One for each of the split's lines.
    pub bars: Vec<Bar>,
    pub zero: String,
    pub note: String,
}

pub struct Bar {
    pub from: String,
    pub to: String,
    /// The bar's CSS class.
    pub kind: &'static str,
}

impl<'a> CostPlot<'a> {
    pub fn all(report: &'a Report) -> Vec<Self> {
        CostSplit::all(report).into_iter().map(Self::of).collect()
    }

    fn of(split: CostSplit<'a>) -> Self {
        let (mut spans, mut end) = (Vec::new(), 0.0);
        for line in &split.lines[..split.lines.len() - 1] {
            let kind = if line.change_usd > 0.0 { "more" } else { "less" };
            spans.push((end, end + line.change_usd, kind));
            end += line.change_usd;
        }
        spans.push((0.0, end, "total"));
        let ends = spans.iter().map(|(_, to, _)| *to);
        let (low, high) = (ends.clone().fold(0.0, f64::min), ends.fold(0.0, f64::max));
        let at = |usd: f64| position((usd - low) / (high - low));
        let bars =
            spans.into_iter().map(|(from, to, kind)| Bar { from: at(from), to: at(to), kind });
        let note = format!(
            "Each bar starts where the bar above it ends. {ESTIMATE} {}",
            split.remarks.join(" ")
        );
        Self { bars: bars.collect(), zero: at(0.0), note, split }
    }
}

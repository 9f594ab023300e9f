//! A recheck's plots: each pair's gain over time, and each arm's solve rate then and now.

use super::{Tick, position};
use crate::analysis::recheck::{Figures, PairStanding, Standing};
use crate::analysis::report::recheck::{Moment, show_cost};

pub struct Timeline<'a> {
    pub title: String,
    pub ticks: Vec<Tick>,
    pub lines: Vec<TimelineRow<'a>>,
    /// Whether the right of the plot is the good side.
    pub is_a_rate: bool,
}

pub struct TimelineRow<'a> {
    pub moment: Moment<'a>,
    pub at: Option<String>,
    /// The two ends of the interval.
    pub bar: Option<(String, String)>,
    /// `better`, `worse` or `unclear`, according to the interval.
    pub direction: &'static str,
}

impl<'a> Timeline<'a> {
    pub fn of(pair: &'a PairStanding) -> Self {
        let moments = Moment::all(pair);
        let effects = moments.iter().filter_map(|moment| moment.effect);
        let ends = effects.flat_map(|it| it.interval.into_iter().flatten().chain([it.change]));
        let axis = super::forest::Axis::holding(ends);
        let line = |moment: Moment<'a>| TimelineRow {
            at: moment.effect.map(|effect| axis.at(effect.change)),
            bar: (moment.effect.and_then(|effect| effect.interval))
                .map(|[low, high]| (axis.at(low), axis.at(high))),
            direction: match moment.effect.and_then(|effect| effect.benefit_range()) {
                Some([least, _]) if least > 0.0 => "better",
                Some([_, most]) if most < 0.0 => "worse",
                _ => "unclear",
            },
            moment,
        };
        Self {
            title: Moment::title(pair),
            ticks: axis.ticks(),
            lines: moments.into_iter().map(line).collect(),
            is_a_rate: pair.measure().is_none_or(|measure| measure.is_a_rate()),
        }
    }
}

/// The length of a solve rate's bar.
pub fn width(figures: &Figures) -> String {
    position(figures.solve_rate)
}

pub fn costs(figures: &Figures) -> [String; 2] {
    [figures.mean_cost_usd, figures.cost_per_solve_usd].map(show_cost)
}

/// The badge's class and text. `None` where the verdict's own badge says more.
pub fn badge(standing: Standing) -> Option<(&'static str, &'static str)> {
    Some(match standing {
        Standing::Gone => ("bad", "✕ The gain is gone"),
        Standing::NoLongerPasses => ("bad", "✕ No longer passes"),
        Standing::TooDear => ("bad", "✕ Now too dear"),
        Standing::OldTasksOnly => ("open", "! Only on the old tasks"),
        Standing::CannotTell => ("open", "? Cannot tell"),
        Standing::Holds => ("good", "✓ The gain holds"),
        Standing::Passes | Standing::New | Standing::NeverShown => return None,
    })
}

//! Puts the arms in order, and picks the one verdict that answers for all of them.

use crate::analysis::report::model::{ArmSummary, Report};
use crate::analysis::report::numbers::{confidence, or_unknown, percent, usd};
use crate::analysis::report::table::{Table, excerpt};
use crate::analysis::verdict::{
    COST_PER_SOLVE, Decision, Difference, Verdict, all_must_pass, in_order,
};

pub struct Ranking<'a> {
    pub verdicts: &'a [Verdict],
    /// The verdict that answers for the sweep.
    pub deciding: &'a Verdict,
    /// The candidates are not rivals, so one that fails holds back the rest.
    pub all_must_pass: bool,
    pub places: Vec<Place<'a>>,
}

pub struct Place<'a> {
    pub arm: &'a str,
    /// A verdict in which the arm takes part.
    verdict: &'a Verdict,
}

impl<'a> Ranking<'a> {
    /// `None` if there is no verdict.
    pub fn of(report: &'a Report) -> Option<Self> {
        let verdicts = &report.verdicts[..];
        let sorted = in_order(verdicts);
        let deciding = sorted.first()?;

        let candidate = |&verdict: &&'a Verdict| Place { arm: &verdict.candidate.arm, verdict };
        let incumbent = |&verdict: &&'a Verdict| Place { arm: &verdict.incumbent.arm, verdict };
        let (winners, others): (Vec<_>, Vec<_>) = (sorted.iter()).partition(|it| {
            it.decision == Decision::Promote && deciding.decision == Decision::Promote
        });
        let incumbents = sorted.iter().map(incumbent);
        let mut places: Vec<Place> = Vec::new();
        for place in
            winners.iter().map(candidate).chain(incumbents).chain(others.iter().map(candidate))
        {
            if places.iter().all(|earlier| earlier.arm != place.arm) {
                places.push(place);
            }
        }
        Some(Self { verdicts, deciding, all_must_pass: all_must_pass(verdicts), places })
    }

    /// Blank for two arms, whose one comparison says the same.
    pub fn table(&self, report: &Report) -> Table {
        if self.deciding.pair.is_some() {
            return super::pairs::table(self, report);
        }
        let line = |(Place { arm, verdict }, rank): (&Place, u32)| {
            let is_candidate = verdict.candidate.arm == *arm;
            let quality = verdict.differences.first();
            let cost = verdict.differences.iter().find(|it| it.name == "cost_usd");
            let of_candidate =
                |figure: Option<String>| figure.filter(|_| is_candidate).unwrap_or_default();
            let mean = |it: &Difference| if is_candidate { it.candidate } else { it.incumbent };
            let level = Some(confidence(verdict)).filter(|it| *it != confidence(self.deciding));
            let level = level.map(|level| format!(" ({level})")).unwrap_or_default();
            vec![
                rank.to_string(),
                excerpt(arm),
                or_unknown(quality.map(mean), percent),
                or_unknown(report.arm(arm), |arm| cost_per_solve(arm, Some(verdict))),
                of_candidate(quality.map(Difference::show_change)),
                of_candidate(quality.map(|it| it.show_interval(verdict.interval_of(it)) + &level)),
                of_candidate(cost.map(Difference::show_change)),
                if is_candidate { verdict.finding.in_words() } else { "the incumbent" }.to_owned(),
            ]
        };
        let places = self.places.iter().zip(1..).filter(|_| self.verdicts.len() > 1);
        Table::new("Ranking")
            .words(["rank", "arm"])
            .figures([self.deciding.quality.label(), "cost per solve", "gain"])
            .figures([format!("{} interval", confidence(self.deciding)), "change in cost".into()])
            .words(["finding"])
            .rows(places.map(line))
            .note(
                "The incumbent is the arm to beat, and gains and changes are from it. A finding is what \
                 the results show about an arm. An arm ranks above the incumbent only if it is shown to \
                 deserve that place.",
            )
    }
}

/// The verdict's own figure if it has one, so that the figure agrees with the verdict's sentences.
pub fn cost_per_solve(arm: &ArmSummary, verdict: Option<&Verdict>) -> String {
    let judged = verdict.and_then(|verdict| {
        let price = verdict.differences.iter().find(|it| it.name == COST_PER_SOLVE)?;
        Some(if verdict.candidate.arm == arm.arm { price.candidate } else { price.incumbent })
    });
    match judged.or(arm.tally.cost_per_solve_usd) {
        _ if !arm.tally.is_metered => "not measured".into(),
        _ if arm.tally.solved == 0 => "no solve".into(),
        Some(price) if arm.tally.total_cost_usd.is_some() => usd(price),
        Some(price) if price > 0.0 => format!("about {}", usd(price)),
        _ => "not known".into(),
    }
}

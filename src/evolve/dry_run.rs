//! What an evolution would run and cost, worked out without starting a sandbox.

use super::Evolution;
use crate::agent;
use crate::analysis::verdict::Outlook;
use crate::model::Result;
use crate::model::text::{counted, printable, usd};
use crate::suite::Task;
use crate::sweep;

impl Evolution<'_> {
    pub(super) fn dry_run(&self) -> Result<String> {
        let (request, generations) = (self.request, self.plan.generations as usize);
        let (runs, pairs) = (request.suite.settings.runs, request.candidates.len());
        let cells = |tasks: &[Task]| tasks.len() * pairs * runs as usize;
        let (screening, confirming) = (cells(&self.training), 2 * cells(&self.held_out));
        let most = screening + generations * (screening + confirming);
        let ids =
            |tasks: &[Task]| String::from_iter(tasks.iter().map(|it| format!("\n  {}", it.id)));
        let proposer = &request.proposer;
        let model = proposer.model.iter().map(|model| format!(" with {model}"));

        let mut lines = vec![
            format!(
                "At most {} in {}, at {} of each task",
                counted(most, "cell"),
                counted(generations, "generation"),
                counted(runs, "run")
            ),
            format!(
                "  {} of the incumbent on the training tasks, once",
                counted(screening, "cell")
            ),
            format!("  {} to screen each proposal", counted(screening, "cell")),
            format!("  {} to confirm each proposal that passes", counted(confirming, "cell")),
            format!("\nTraining tasks:{}", ids(&self.training)),
            format!("\nHeld-out tasks:{}", ids(&self.held_out)),
            format!("\nProposer: {}{}", agent::name(&proposer.agent), String::from_iter(model)),
            match request.settings.max_total_usd.usd() {
                Some(cap) => {
                    format!("\nAt most: {}, plus the requests in flight at that cap", usd(cap))
                }
                None => "\nAt most: unbounded; --max-total-usd caps the evolution".into(),
            },
        ];
        let cell_usd = sweep::cell_usd(&self.on_all_tasks(), self.reporter)?;
        lines.push(match cell_usd {
            Some(each) => format!(
                "Estimate: up to {} for the cells, from earlier sweeps. The proposer's cost is on top",
                usd(each * most as f64)
            ),
            None => sweep::NO_ESTIMATE.into(),
        });

        let cells_per_task = most.div_ceil(self.training.len() + self.held_out.len()) as u64;
        let judge = sweep::judge_quote(&self.on_all_tasks(), cells_per_task, self.reporter)?;
        lines.extend(judge.map(|it| format!("The judge, {}, adds roughly {it}", it.whom())));

        let rule = self.plan.confirming_rule(self.plan.rule.alpha, 1);
        let outlook = Outlook { cell_usd, ..Outlook::new(&rule, self.held_out.len(), runs) };
        lines.push("\nWhat a confirmation can show:".into());
        lines.extend(outlook.plan().iter().map(|line| format!("  {line}")));
        Ok(printable(&(lines.join("\n") + "\n")).into_owned())
    }
}

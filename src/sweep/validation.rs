//! Validates each task of a sweep, so that no cell of an unfair task is paid for.

use std::collections::BTreeSet;

use crate::model::plan::LeftOut;
use crate::model::{Error, Reporter, Result, codes, in_parallel};
use crate::task::inputs::{Inputs, TaskInputs};
use crate::task::prepare::Preparer;
use crate::task::validate::{FairTask, Repeats, TaskFault, Unfair, validate};

/// What validation found of each task, in the suite's order.
pub(super) struct Validations(Vec<(TaskInputs, Validation)>);

enum Validation {
    Fair(Box<FairTask>),
    Unfair(Unfair),
    /// The cause may pass, so the task stays in the plan and `resume` tries it again.
    Unprepared(Error),
}

/// A task of the plan.
pub(super) struct PlanTask {
    pub inputs: TaskInputs,
    /// With an error, the task's cells go missing and are not paid for.
    pub fair: Result<FairTask>,
}

impl Validations {
    pub fn of(preparer: &Preparer, inputs: &Inputs, workers: usize) -> Result<Self> {
        let validate = |task| (task, validate(preparer, task, &inputs.arms, Repeats::OnceEver));
        let (mut validations, mut errors) = (Vec::new(), Vec::new());
        for (task, validated) in in_parallel(builders(workers), &inputs.tasks, validate) {
            let validation = match validated {
                Ok(fair) => Validation::Fair(fair.into()),
                Err(TaskFault::DropsTask(unfair)) => Validation::Unfair(unfair),
                Err(TaskFault::LosesCells(error)) => Validation::Unprepared(error),
                Err(TaskFault::RefusesSuite(error)) => {
                    errors.push(error.within(format!("task {}", task.id())));
                    continue;
                }
                Err(TaskFault::StopsSweep(error)) => return Err(error),
            };
            validations.push((task.clone(), validation));
        }
        Error::all(errors).map(|()| Self(validations))
    }

    /// Takes the unfair tasks out of `inputs`, for every arm. Fails if that leaves no task.
    pub fn leave_out_unfair(
        &mut self,
        inputs: &mut Inputs,
        reporter: &Reporter,
    ) -> Result<Vec<LeftOut>> {
        let mut unfair = Vec::new();
        self.0.retain(|(task, validation)| {
            let Validation::Unfair(why) = validation else { return true };
            unfair.push((task.id().clone(), why.to_error()));
            false
        });
        if self.0.is_empty() {
            // A leak comes first, since a leak alone may be an arm's doing.
            unfair.sort_by_key(|(_, error)| !error.is(&codes::TASK_LEAKED));
            let errors = unfair.drain(..).map(|(id, error)| error.within(format!("task {id}")));
            Error::all(errors.collect())?;
        }
        let dropped: BTreeSet<_> = unfair.iter().map(|(id, _)| id.clone()).collect();
        inputs.tasks.retain(|task| !dropped.contains(task.id()));
        let left_out = unfair.into_iter().map(|(task, error)| {
            reporter.warn(format!("task {task} was left out for every arm: {error}"));
            error.hint.iter().for_each(|hint| reporter.status(format!("  hint: {hint}")));
            LeftOut { task, why: error.message }
        });
        Ok(left_out.collect())
    }

    /// A plan that is fixed cannot lose a task, so a task that is still unfair gets an error.
    pub fn into_tasks(self, reporter: &Reporter) -> Vec<PlanTask> {
        let tasks = self.0.into_iter().map(|(inputs, validation)| {
            let fair = match validation {
                Validation::Fair(fair) => Ok(*fair),
                Validation::Unfair(unfair) => Err(unfair.to_error()),
                Validation::Unprepared(error) => Err(error),
            };
            for gap in fair.iter().flat_map(|fair| &fair.prepared.gaps) {
                reporter.warn(format!("{gap}; the tasks that ran can be solved even so"));
            }
            PlanTask { inputs, fair }
        });
        tasks.collect()
    }
}

/// How many tasks to build at once. Building waits on the processor, while a cell waits on its model.
pub(super) fn builders(workers: usize) -> usize {
    workers.min(crate::model::cores())
}

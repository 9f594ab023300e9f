//! Starts an arm's real agent once, in a cell's own sandbox, against the scripted model.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::examiner::Examiner;
use crate::agent::drill::Drill;
use crate::gateway::{Gateway, Session, SessionSpec, SessionUsage};
use crate::model::context::ContextLabel;
use crate::model::fault::{ArmFailure, CellFault, FailureKind};
use crate::model::plan::CellLimits;
use crate::model::redact::Redactor;
use crate::model::{Error, Result};
use crate::sandbox::workspace::{Machine, Workspace};
use crate::suite::Step;
use crate::sweep::cell::rehearsal::{Rehearsed, rehearse};
use crate::sweep::cell::{ArmSpec, CellSpec, Harness, Meter, Runtime, SessionLimits};
use crate::sys::content::Content;

/// Leaves room for an agent that waits a minute for its servers, and for a slow hook.
const PATIENCE: Duration = Duration::from_secs(180);
/// Two are needed. The rest allow for side calls, and still end a loop.
const MAX_REQUESTS: u64 = 12;
/// An agent reports on its start at the beginning of its output.
const KEPT_OUTPUT: u64 = 4 << 20;

pub struct Rehearsal {
    pub examiner: Arc<Examiner>,
    pub ending: Ending,
    /// The agent's standard output and standard error.
    pub printed: String,
    /// Whether the delivery check's probes found each item.
    pub reached: BTreeMap<ContextLabel, bool>,
    pub redactor: Redactor,
}

/// It matters only if the agent sent no request.
pub enum Ending {
    /// The agent ended by itself, and every cell would end so.
    Quit(String),
    /// A limit or the machine ended it, so nothing is known.
    CutShort(String),
}

impl Rehearsal {
    /// `more_args` go to the agent after the arm's own.
    pub fn of(
        (machine, gateway): (&Machine, &Gateway),
        (spec, workspace): (&CellSpec, &Workspace),
        step: &Step,
        drill: &'static Drill,
        more_args: &[&str],
    ) -> Result<Self> {
        let mut arm = ArmSpec::clone(&spec.arm);
        let step = Step { skill: None, plan_dir: None, replies: Vec::new(), ..step.clone() };
        arm.definition.steps = vec![step];
        arm.definition.args.extend(more_args.iter().map(|arg| (*arg).to_owned()));
        let limits =
            CellLimits { max_budget_usd: None, max_turns: Some(MAX_REQUESTS), ..spec.limits };
        let spec = &CellSpec { arm: Arc::new(arm), limits, ..spec.clone() };

        let examiner = Examiner::new(drill, !spec.task.is_review());
        let harness =
            FreeHarness { gateway, spec, examiner: &examiner, printed: RefCell::default() };
        let began = Instant::now();
        let Rehearsed { ended, activity, redactor } =
            rehearse(&Runtime { machine, harness: &harness }, spec, workspace)?;
        let ending = match ended {
            Ok(()) => Ending::Quit("the agent ended without an error".into()),
            Err(CellFault::FailsArm(ArmFailure { kind: FailureKind::Timeout, detail })) => {
                Ending::CutShort(detail)
            }
            Err(CellFault::FailsArm(failure)) => Ending::Quit(failure.detail),
            Err(CellFault::LosesCell(_)) if began.elapsed() > PATIENCE => {
                Ending::CutShort(format!("the agent had {} s", PATIENCE.as_secs()))
            }
            Err(CellFault::LosesCell(loss)) => Ending::CutShort(loss.detail),
            Err(CellFault::StopsSweep(error)) => return Err(error),
        };
        let reached = activity.reached_model.into_iter().map(|(label, it)| (label.into(), it));
        let printed = harness.printed.into_inner();
        Ok(Self { examiner, ending, printed, reached: reached.collect(), redactor })
    }
}

/// A cell's link to a sweep that has no provider and no bill.
struct FreeHarness<'a> {
    gateway: &'a Gateway,
    spec: &'a CellSpec,
    examiner: &'a Arc<Examiner>,
    printed: RefCell<String>,
}

impl Harness for FreeHarness<'_> {
    fn open(&self, socket: &Path, limits: SessionLimits) -> Result<Box<dyn Meter + '_>> {
        // The examiner decides when a rehearsal has shown enough.
        let SessionLimits { step, model, max_usd, max_turns, watch, until: _ } = limits;
        let session = self.gateway.open(SessionSpec {
            socket: socket.to_owned(),
            upstream: self.examiner.upstream(),
            cell: self.spec.id.clone(),
            step,
            model,
            max_usd,
            max_turns,
            allow_provider_tools: self.spec.arm.definition.allow_provider_tools,
            watch,
            ledger: Arc::new(|_| Ok(())),
        })?;
        session.reach(&self.spec.servers.remotes);
        Ok(Box::new(ShortSession { session, examiner: self.examiner, opened: Instant::now() }))
    }

    fn stopped(&self) -> Option<Error> {
        None
    }

    fn secrets(&self, _: &[&[u8]]) -> Vec<String> {
        self.gateway.secrets()
    }

    fn overhear(&self, printed: &[Content; 2]) {
        for reader in printed.iter().flat_map(Content::reader) {
            let mut bytes = Vec::new();
            // The cell reads the same files next, and reports a failure.
            reader.take(KEPT_OUTPUT).read_to_end(&mut bytes).ok();
            *self.printed.borrow_mut() += &(String::from_utf8_lossy(&bytes) + "\n");
        }
    }
}

/// A session that halts the agent once the examiner has seen enough.
struct ShortSession<'a> {
    session: Session,
    examiner: &'a Examiner,
    opened: Instant,
}

impl Meter for ShortSession<'_> {
    fn token(&self) -> &str {
        self.session.token()
    }

    fn waited(&self) -> Duration {
        Duration::ZERO
    }

    fn is_halted(&self) -> bool {
        self.examiner.is_satisfied()
            || self.session.halt().is_some()
            || self.opened.elapsed() > PATIENCE
    }

    fn close(self: Box<Self>) -> Result<SessionUsage> {
        Ok(self.session.close())
    }
}

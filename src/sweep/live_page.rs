//! Keeps `report.html` up to date while the cells run.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::analysis::report;
use crate::model::format::RESULTS;
use crate::results::sweep_dir::Sweep;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// A page takes longer to write as the sweep grows, and the pause after it grows in step. So all
/// the pages together take at most a twentieth of the sweep's time.
const PAUSE_PER_WRITE: u32 = 19;

/// Calls `run_cells`. Meanwhile, another thread rewrites the page whenever there are new rows.
pub(super) fn during<T>(dir: &Path, run_cells: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        // Dropping the sender ends the thread, even if `run_cells` panics.
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let (mut shown, mut pause) = (None, SHORTEST_PAUSE);
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                let rows = dir.join(RESULTS).metadata().ok().map(|file| file.len());
                let write = || report::write_live_page(&Sweep::open(dir)?);
                // A page that cannot be written must not stop paid work. The last write reports
                // the fault.
                if rows != shown && write().is_ok() {
                    shown = rows;
                }
                pause = SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_WRITE);
            }
        });
        run_cells()
    })
}

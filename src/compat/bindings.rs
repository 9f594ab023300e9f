//! `--task-bindings-json`.

use crate::domain::Result;
use crate::suite::Suite;

pub fn hold_to(_pins: &str, _suite: &mut Suite) -> Result<()> {
    todo!()
}

//! The rule that turns rows into a verdict. A sweep fixes it before any spend.

use serde::{Deserialize, Serialize};

use super::Name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub incumbent: Name,
    /// The arms that are compared with the incumbent. They share the error rate.
    pub candidates: Vec<Name>,
}

//! Adds up the calls to each MCP server.

use std::collections::BTreeMap;

use super::tally::Rate;
use crate::model::row::Row;

#[derive(Default)]
pub struct ServerCalls {
    /// Over the cells whose calls are known.
    pub failed: Rate,
    pub unknown_cells: usize,
    /// The cells in which the server did not start.
    pub dead_cells: usize,
}

impl ServerCalls {
    /// By the server's name.
    pub fn of<'a>(rows: &[&'a Row]) -> BTreeMap<&'a str, Self> {
        let mut servers = BTreeMap::<_, Self>::new();
        for (name, used) in rows.iter().flat_map(|row| &row.mcp_servers) {
            let server = servers.entry(name.as_str()).or_default();
            server.dead_cells += usize::from(used.started == Some(false));
            match used.failed_calls.zip(used.calls) {
                Some((failed, calls)) => {
                    server.failed.passed += failed as usize;
                    server.failed.of += calls as usize;
                }
                None => server.unknown_cells += 1,
            }
        }
        servers
    }

    pub fn mostly_failed(&self) -> bool {
        self.failed.passed * 2 > self.failed.of
    }
}

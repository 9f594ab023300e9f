//! What this binary does inside a sandbox: the first process, and the bridge to an MCP server.

mod caps;
mod console;
pub mod init;
pub mod mcp;
mod relay;
pub mod renames;

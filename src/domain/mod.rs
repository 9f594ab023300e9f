//! The shared words, as types.

pub mod cancel;
pub mod codes;
mod digest;
mod error;
mod files;
mod name;
mod path;
pub mod plan;
pub mod review;
pub mod row;
pub mod rule;
pub mod text;
pub mod transcript;
pub mod usage;

pub use digest::{Digest, Hasher};
pub use error::{Error, Exit, IoContext, Result};
pub use files::{Changes, Entry, FileSet};
pub use name::Name;
pub use path::RelPath;

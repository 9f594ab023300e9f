//! A YAML file becomes a validated suite.

mod model;
mod overrides;

pub use model::*;
pub use overrides::Overrides;

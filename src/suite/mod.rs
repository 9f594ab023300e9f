//! A YAML file becomes a validated suite.

mod model;

pub use model::*;

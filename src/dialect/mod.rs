//! The model APIs: for each, its paths, its usage and its errors.

mod provider;

use serde::{Deserialize, Serialize};

pub use provider::{Auth, KeySource, Provider};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    Anthropic,
    OpenaiResponses,
    OpenaiChat,
    Gemini,
}

impl Dialect {
    /// The variables that usually hold the provider's key, in order of preference.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenaiResponses | Self::OpenaiChat => &["OPENAI_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        }
    }
}

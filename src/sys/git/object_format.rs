//! The hash by which a repository names its objects.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ObjectFormat {
    #[default]
    Sha1,
    Sha256,
}

impl ObjectFormat {
    /// `id` is a full id, such as a commit's.
    pub fn of_id(id: &str) -> Self {
        if id.len() == 64 { Self::Sha256 } else { Self::Sha1 }
    }

    /// Only a full id shows the format, and only a binary file needs one.
    pub(super) fn of_patch(patch: &[u8]) -> Self {
        static LONG_ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m-u)^index [0-9a-f]{64}\.\.").expect("the pattern is valid")
        });
        if LONG_ID.is_match(patch) { Self::Sha256 } else { Self::Sha1 }
    }

    /// The id of a file's content. A file that does not exist has an id of zeros.
    pub fn blob_id(self, content: Option<&[u8]>) -> String {
        fn id<Hash: Digest>(content: Option<&[u8]>) -> String {
            let hash = |bytes: &[u8]| {
                Hash::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes)
            };
            let id = content.map(|bytes| hash(bytes).finalize()).unwrap_or_default();
            id.iter().map(|byte| format!("{byte:02x}")).collect()
        }
        match self {
            Self::Sha1 => id::<Sha1>(content),
            Self::Sha256 => id::<Sha256>(content),
        }
    }
}

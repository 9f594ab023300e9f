//! Reads the text files that a user names, and formats text for people to read.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::LazyLock;

use bytesize::ByteSize;
use regex::Regex;
use rustix::fs::{OFlags, fcntl_setfl};

use super::{Error, Result, codes};

/// Reads a file that the user named, and decodes it.
pub fn read(path: &Path, limit_bytes: u64) -> Result<String> {
    decode(read_bytes(path, limit_bytes)?, path)
}

/// Reads a file that the user named. A pipe works if something writes to it, as with `<(…)`.
pub fn read_bytes(path: &Path, limit_bytes: u64) -> Result<Vec<u8>> {
    let unreadable = |cause: io::Error| {
        Error::new(&codes::FILE_UNREADABLE, format!("cannot read {}: {cause}", path.display()))
    };
    let too_large = || {
        let message =
            format!("{} is larger than the limit of {}", path.display(), size(limit_bytes));
        Error::new(&codes::FILE_TOO_LARGE, message).hint("check that this is the file you meant")
    };
    // A plain open would wait for ever on a FIFO that has no writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    let file = file.map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    let is_pipe = metadata.file_type().is_fifo();
    if !metadata.is_file() && !is_pipe {
        let kind = if metadata.is_dir() { "it is a folder" } else { "it is not a regular file" };
        return Err(unreadable(io::Error::other(kind)));
    }
    if metadata.len() > limit_bytes {
        return Err(too_large());
    }
    fcntl_setfl(&file, OFlags::empty()).map_err(|cause| unreadable(cause.into()))?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(limit_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
    if is_pipe && bytes.is_empty() {
        return Err(unreadable(io::Error::other("it is a pipe that nothing writes to")));
    }
    if bytes.len() as u64 > limit_bytes { Err(too_large()) } else { Ok(bytes) }
}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark. Line endings are kept.
pub fn decode(bytes: impl AsRef<[u8]>, path: &Path) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes.as_ref());
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = 1 + valid.matches('\n').count();
    let message = format!("{}:{line}: the text is not UTF-8", path.display());
    Err(Error::new(&codes::FILE_ENCODING, message).hint("save the file as UTF-8"))
}

/// Escapes control characters, except line breaks and tabs. Untrusted text could otherwise move a
/// terminal's cursor, change the colours or reverse the text's direction.
pub fn printable(text: &str) -> Cow<'_, str> {
    let harmful = |character: char| {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
    };
    if !text.contains(harmful) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if harmful(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// A number of bytes for people to read: `512 KiB`, `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string().replace(".0 ", " ")
}

/// A count with its noun: `1 task`, `2 tasks`. The noun's plural must end in a plain `s`.
pub fn counted(n: impl std::fmt::Display, noun: &str) -> String {
    let n = n.to_string();
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}

/// An amount in dollars and cents. An amount under ten cents gets more digits.
pub fn usd(amount: f64) -> String {
    let decimals = match amount.abs() {
        0.0 | 0.1.. => 2,
        0.001.. => 4,
        _ => 6,
    };
    format!("${amount:.decimals$}")
}

/// Reads a size above 0, in bytes. `2GiB`, `1.5 G` and `2Gi` count in 1024s, and `2GB` in 1000s.
pub fn parse_size(text: &str) -> Option<u64> {
    let mut text = text.trim().replace('_', "").to_ascii_lowercase();
    // The crate would read a bare `G` in 1000s.
    if text.ends_with(['k', 'm', 'g', 't', 'p', 'e']) {
        text.push('i');
    }
    // The crate gives `u64::MAX` for a size that overflows.
    text.parse().ok().map(|ByteSize(bytes)| bytes).filter(|bytes| (1..u64::MAX).contains(bytes))
}

/// Colours, cursor moves and links, and the character sets that some terminals select in a reset.
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    super::pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0AB])|\x0f")
});

/// Output as plain text, with no colours and with `\n` at the end of each line.
pub fn plain(output: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(output).0;
    if !text.contains(['\x1b', '\r']) {
        return text.into_owned();
    }
    ESCAPES.replace_all(&text, "").replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "tasks: é 🦀\r\n";

    fn decoded(bytes: impl AsRef<[u8]>) -> Result<String> {
        decode(bytes, Path::new("file"))
    }

    #[test]
    fn every_unicode_form_gives_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        assert_eq!(decoded(TEXT).unwrap(), TEXT);
        assert_eq!(decoded(&marked).unwrap(), TEXT);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = marked.encode_utf16().flat_map(order).collect();
            assert_eq!(decoded(bytes).unwrap(), TEXT);
        }
    }

    #[test]
    fn undecodable_text_is_refused_with_its_line_and_the_fix() {
        let unmarked: Vec<u8> = TEXT.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (bytes, line) in [
            (&b"a\nb\ncaf\xe9\n"[..], 3),
            (b"\xff\xfea\0\n\0b", 2),
            (b"\x1f\x8b\x08", 1),
            (&unmarked, 1),
        ] {
            let error = decoded(bytes).unwrap_err();
            assert_eq!(error.message, format!("file:{line}: the text is not UTF-8"));
            assert_eq!(error.hint.unwrap(), "save the file as UTF-8");
        }
    }

    #[test]
    fn sizes_are_binary_unless_the_unit_is_decimal() {
        for text in ["2G", "2g", "2 Gi", "2GiB", "2048M", "2_147_483_648", "2147483648 B"] {
            assert_eq!(parse_size(text), Some(2 << 30), "{text}");
        }
        assert_eq!(parse_size("2GB"), Some(2_000_000_000));
        for text in ["", "0", "-1G", "G", "2 gigs", "99999999999T"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
        assert_eq!([3, 512 << 10, 3 << 29].map(size), ["3 B", "512 KiB", "1.5 GiB"]);
    }

    #[test]
    fn folders_idle_pipes_and_large_files_are_refused_at_once() {
        let dir = tempfile::tempdir().unwrap();
        let (pipe, large) = (dir.path().join("pipe"), dir.path().join("large"));
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, 0o600.into()).unwrap();
        File::create(&large).unwrap().set_len(1 << 30).unwrap();
        let message = |path: &Path| read(path, 1 << 20).unwrap_err().message;
        assert!(message(dir.path()).ends_with("it is a folder"));
        assert!(message(&pipe).ends_with("nothing writes to"));
        assert!(message(&large).ends_with("larger than the limit of 1 MiB"));
    }

    #[test]
    fn escape_sequences_become_visible_text() {
        assert_eq!(printable("a\x1b[2Jb\rc\r\n\td\u{202e}"), "a\\u{1b}[2Jb\\rc\n\td\\u{202e}");
    }
}

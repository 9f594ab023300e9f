//! Estimates tokens without a tokenizer, since most providers do not publish theirs.
//!
//! Tokenizers first cut text into words, numbers, punctuation and spaces. The weights of those runs
//! were fitted to `o200k_base` on code, prose, JSON and logs. Only their ratios matter to a cost,
//! which is scaled to the provider's own count.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// Providers shrink a larger image to about this many tokens.
const LARGE_IMAGE: f64 = 1500.0;
const PIXELS_PER_TOKEN: f64 = 750.0;
/// A page of a PDF is about 50 kB, and about 2,000 tokens.
const DOCUMENT_BYTES_PER_TOKEN: f64 = 25.0;
const SEALED_BYTES_PER_TOKEN: f64 = 4.0;

pub fn in_text(text: &str) -> f64 {
    let (bytes, mut at, mut tokens) = (text.as_bytes(), 0, 0.0);
    let end_of = |mut at: usize, is_part: fn(&u8) -> bool| {
        while at < bytes.len() && is_part(&bytes[at]) {
            at += 1;
        }
        at
    };
    while at < bytes.len() {
        let start = at;
        tokens += match bytes[at] {
            b'a'..=b'z' | b'A'..=b'Z' => {
                at = end_of(end_of(at, u8::is_ascii_uppercase), u8::is_ascii_lowercase);
                1.0 + 0.05 * (at - start).saturating_sub(6) as f64
            }
            b'0'..=b'9' => {
                at = end_of(at, u8::is_ascii_digit);
                1.3 * (at - start).div_ceil(3) as f64
            }
            b' ' | b'\t' | b'\n' | b'\r' => {
                at = end_of(at, u8::is_ascii_whitespace);
                // One space is part of the token after it, unless that is a number.
                let is_joined = bytes[start..at] == *b" "
                    && bytes.get(at).is_some_and(|next| !next.is_ascii_digit());
                if is_joined { 0.0 } else { 1.7 }
            }
            0x80.. => {
                at = end_of(at + 1, |byte| byte & 0xc0 == 0x80);
                0.4 * (at - start - 1) as f64
            }
            _ => {
                at = end_of(at + 1, u8::is_ascii_punctuation);
                let changes = bytes[start..at].windows(2).filter(|pair| pair[0] != pair[1]);
                0.6 + 0.15 * changes.count() as f64
            }
        };
    }
    tokens
}

/// An image or a document, given as base64 or as a `data:` URL.
pub fn in_file(data: &str) -> f64 {
    let data = data.rsplit(',').next().unwrap_or(data);
    let head = data.get(..32).and_then(|head| BASE64_STANDARD.decode(head).ok());
    match head.as_deref().unwrap_or_default() {
        [0x89, b'P', b'N', b'G', .., a, b, c, d, e, f, g, h] => {
            let [width, height] = [[*a, *b, *c, *d], [*e, *f, *g, *h]].map(u32::from_be_bytes);
            (f64::from(width) * f64::from(height) / PIXELS_PER_TOKEN).min(LARGE_IMAGE)
        }
        [b'%', b'P', b'D', b'F', ..] => (decoded(data) / DOCUMENT_BYTES_PER_TOKEN).max(LARGE_IMAGE),
        _ => LARGE_IMAGE,
    }
}

/// Reasoning that the provider has encrypted, and that it decrypts for the model.
pub fn in_sealed(data: &str) -> f64 {
    decoded(data) / SEALED_BYTES_PER_TOKEN
}

fn decoded(base64: &str) -> f64 {
    0.75 * base64.len() as f64
}

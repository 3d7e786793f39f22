//! Bytes to text where no character set is declared and detection would be a guess, as in headers and URLs.

use encoding_rs::{UTF_8, WINDOWS_1252};
use std::borrow::Cow;

pub(super) fn utf8_or_western(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8
        .decode_without_bom_handling_and_without_replacement(bytes)
        .unwrap_or_else(|| WINDOWS_1252.decode_without_bom_handling(bytes).0)
}

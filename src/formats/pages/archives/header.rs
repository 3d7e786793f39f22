//! The lines of `Name: value` that WARC records and HTTP messages start with.

use crate::formats::arrow::uuid;
use crate::formats::pages::date::format_date;
use crate::formats::pages::short_text::utf8_or_western;
use memchr::memchr;
use xxhash_rust::xxh3::xxh3_128;

/// The names and values of a header. A value includes its folded lines.
pub(super) fn fields(mut header: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let lines = std::iter::from_fn(move || {
        let mut ends = memchr::memchr_iter(b'\n', header).map(|end| end + 1);
        let end = ends.find(|&end| !matches!(header.get(end), Some(b' ' | b'\t'))).unwrap_or(header.len());
        header.split_off(..end).filter(|line| !line.is_empty())
    });
    lines
        .filter_map(|line| memchr(b':', line).map(|colon| (line[..colon].trim_ascii(), line[colon + 1..].trim_ascii())))
}

/// The values of the fields with the given names, empty where there is none. The last of a name wins.
pub(super) fn values<'a, const N: usize>(header: &'a [u8], names: [&str; N]) -> [&'a [u8]; N] {
    let mut values = [&[][..]; N];
    for (name, value) in fields(header) {
        if let Some(index) = names.iter().position(|wanted| name.eq_ignore_ascii_case(wanted.as_bytes())) {
            values[index] = value;
        }
    }
    values
}

/// WARC 1.0 put angle brackets around a URI in its grammar but not in its examples, and writers follow either.
pub(super) fn unbracket(uri: &[u8]) -> &[u8] {
    uri.strip_prefix(b"<").and_then(|uri| uri.strip_suffix(b">")).unwrap_or(uri).trim_ascii()
}

pub(crate) fn target_of(header: &[u8]) -> String {
    let [target] = values(header, ["warc-target-uri"]);
    utf8_or_western(unbracket(target)).into_owned()
}

/// The WARC header of a record that comes from another format.
pub(super) struct MadeHeader<'a> {
    pub kind: &'a str,
    pub target: &'a str,
    pub date: i64,
    pub content_type: &'a str,
    pub length: u64,
}

impl MadeHeader<'_> {
    /// Appends all but the line with the version, and returns how many bytes that took.
    pub fn write(&self, bytes: &mut Vec<u8>) -> usize {
        let Self { kind, content_type, length, .. } = self;
        let target = self.target.replace(' ', "%20").replace(char::is_control, "");
        // WARC 1.0 allows only whole seconds.
        let date = format_date(self.date - self.date.rem_euclid(1_000_000));
        let fields = format!(
            "WARC-Type: {kind}\r\nWARC-Target-URI: {target}\r\nWARC-Date: {date}\r\n\
             Content-Type: {content_type}\r\nContent-Length: {length}\r\n"
        );
        let id = uuid(&xxh3_128(fields.as_bytes()).to_be_bytes());
        let header = format!("{fields}WARC-Record-ID: <urn:uuid:{id}>\r\n\r\n");
        bytes.extend_from_slice(header.as_bytes());
        header.len()
    }
}

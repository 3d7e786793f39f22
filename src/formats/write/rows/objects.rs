//! JSON objects as text, with more members after their own.

use crate::formats::json::{members, standard_json};

/// The first of `names` that the object has at its top level. `finders` look for each name with its quotes.
pub(crate) fn first_member_named(
    object: &[u8],
    names: &[String],
    finders: &[memchr::memmem::Finder],
) -> Option<String> {
    // Most objects hold none of the names anywhere, and need no second parse.
    if finders.iter().all(|finder| finder.find(object).is_none()) {
        return None;
    }
    members(&standard_json(object))
        .ok()?
        .iter()
        .find_map(|member| names.iter().find(|name| **name == member.name))
        .cloned()
}

/// An object to write in place of a row that is not one whole object. It keeps a broken row's text.
pub(crate) fn stand_in(row: &[u8], is_cut_short: bool) -> Option<Vec<u8>> {
    if is_cut_short {
        return Some(b"{}".to_vec());
    } else if str::from_utf8(row).is_ok() && members(&standard_json(row)).is_ok() {
        return None;
    }
    Some(serde_json::json!({ "unread": String::from_utf8_lossy(row.trim_ascii_end()) }).to_string().into_bytes())
}

/// Appends the object on one line, up to where another member can follow.
pub(super) fn write_open(object: &[u8], out: &mut Vec<u8>) {
    let close = memchr::memrchr(b'}', object).unwrap_or(object.len());
    let open = object[..close].trim_ascii();
    let start = out.len();
    out.extend_from_slice(open);
    // A string holds no raw line break, so these stand between tokens.
    for line_break in memchr::memchr2_iter(b'\n', b'\r', open) {
        out[start + line_break] = b' ';
    }
    if open != b"{" {
        out.push(b',');
    }
}

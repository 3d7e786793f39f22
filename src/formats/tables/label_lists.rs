//! The labels in one cell: a list of Parquet or JSON, a list as Python prints it, or text with a separator.

use super::blocks::LIST_MARK;
use super::options::{LabelForm, TableOptions};

/// `is_typed` says that the cell comes from a format which has lists of its own.
pub(super) fn split<'a>(cell: &'a str, is_typed: bool, options: &TableOptions) -> Vec<&'a str> {
    let may_guess = options.label_form == LabelForm::Classes && !options.literal_labels;
    if is_typed && cell.contains(LIST_MARK) {
        cell.split(LIST_MARK).filter(|label| !label.is_empty()).collect()
    } else if let Some(separator) = &options.label_separator {
        cell.split(separator).map(str::trim).collect()
    } else if may_guess && let Some(labels) = printed_list(cell) {
        labels
    } else if may_guess && options.is_multi_label {
        // As `apply` joins them.
        cell.split(';').map(str::trim).collect()
    } else {
        vec![cell]
    }
}

/// The labels in a document's field, in which the items of a list are lines. None is empty or stands for no label.
pub(crate) fn labels_in_field<'a>(field: &'a str, options: &TableOptions) -> Vec<&'a str> {
    let labels = field.lines().flat_map(|line| split(line.trim(), false, options));
    labels.filter(|label| !label.is_empty() && !options.missing_labels.iter().any(|own| own == label)).collect()
}

/// The items of `['tea', 'coffee']`, `[0, 2]` or NumPy's `[0 2]`. A range such as `[0, 2)` is no list.
fn printed_list(cell: &str) -> Option<Vec<&str>> {
    let mut rest = cell.strip_prefix('[')?.strip_suffix(']')?.trim();
    let mut items = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (item, after) = if matches!(first, '\'' | '"') {
            rest[1..].split_once(first).filter(|(item, _)| !item.contains('\\'))?
        } else {
            let (item, after) = rest.split_once([',', ' ']).unwrap_or((rest, ""));
            item.parse::<f64>().ok()?;
            (item, after)
        };
        items.push(item);
        rest = after.trim_start_matches([',', ' ']);
    }
    Some(items)
}

/// For a list of two or more 0s and 1s, the places of the 1s.
pub(super) fn indicated(labels: &[&str]) -> Option<Vec<String>> {
    if labels.len() < 2 {
        return None;
    }
    let mut places = Vec::new();
    for (place, &label) in labels.iter().enumerate() {
        match label {
            "1" | "1.0" | "1." | "true" => places.push(place.to_string()),
            "0" | "0.0" | "0." | "false" => {}
            _ => return None,
        }
    }
    Some(places)
}

//! A table's rows as weighted pairs, with a fast path for rows as programs write them.

use super::blocks::Block;
use super::layout::{LONGEST_NAME, Layout};
use super::marks::Marks;
use super::rows::RowSink;
use crate::base::error::Result;
use crate::formats::Tally;

pub(super) fn parse(
    layout: &Layout,
    block: &Block,
    file: usize,
    sink: &mut impl RowSink,
    tally: &mut Tally,
) -> Result<()> {
    let (length, rows) = plain_rows(layout, &block.text, file, sink, &mut tally.has_weights)?;
    tally.rows += rows;
    other_rows(layout, &block.text[length..], block.first_line + rows, file, sink, tally)
}

/// Takes rows of two or three bare cells, up to the first that needs a closer look. Returns their length and count.
fn plain_rows(
    layout: &Layout,
    text: &str,
    file: usize,
    sink: &mut impl RowSink,
    is_weighted: &mut bool,
) -> Result<(usize, u64)> {
    let bytes = text.as_bytes();
    let row_end = layout.dialect.row_end;
    let mut start = 0;
    let mut rows = 0;
    if !matches!(layout.positions, [Some(0), Some(1), None | Some(2)]) || layout.guarded {
        return Ok((start, rows));
    }
    let needs_weight = layout.least > 2;
    let has_weights = layout.positions[2].is_some();
    let heading = layout.header.first().map_or("", String::as_str);
    let mut marks = Marks::new(bytes, layout.dialect.separator, row_end);
    let is_separator = |at: usize| bytes.get(at).is_some_and(|&byte| byte != row_end);
    let before_return = |end: usize| end - usize::from(row_end == b'\n' && bytes[end - 1] == b'\r');
    loop {
        let first_end = marks.next();
        let mut second_end = marks.next();
        if !is_separator(first_end) || second_end == bytes.len() {
            break;
        }
        let mut end = second_end;
        let mut weight = 1.0;
        if is_separator(end) {
            end = marks.next();
            if !has_weights || bytes.get(end) != Some(&row_end) {
                break;
            }
            let Some(Ok(number)) = text.get(second_end + 1..before_return(end)).map(|cell| layout.numbers.weight(cell))
            else {
                break;
            };
            weight = number;
        } else if needs_weight {
            break;
        } else {
            second_end = before_return(end);
        }
        let (Some(first), Some(second)) = (text.get(start..first_end), text.get(first_end + 1..second_end)) else {
            break;
        };
        if !(is_bare(first) & is_bare(second))
            || matches!(first.as_bytes(), [b'#' | b'%'] | [b'#' | b'%', b' ' | b'\r', ..])
        {
            break;
        }
        if first.len() == heading.len() && first.as_bytes().last() == heading.as_bytes().last() && first == heading {
            break;
        }
        if sink.fault(file, second).is_some() {
            break;
        }
        *is_weighted |= weight != 1.0;
        sink.row(file, first, second, weight)?;
        (start, rows) = (end + 1, rows + 1);
    }
    Ok((start, rows))
}

/// Whether a cell is a name as it stands. The bytes above ASCII are those of a no-break space and a byte-order mark.
#[inline(always)]
fn is_bare(cell: &str) -> bool {
    let (Some(&first), Some(&last)) = (cell.as_bytes().first(), cell.as_bytes().last()) else { return false };
    (first > b'"')
        & (first != 0xc2)
        & (first != 0xef)
        & (last > b' ')
        & (last != 0xa0)
        & (last != 0xbf)
        & (cell.len() <= LONGEST_NAME)
}

fn other_rows(
    layout: &Layout,
    text: &str,
    first_line: u64,
    file: usize,
    sink: &mut dyn RowSink,
    tally: &mut Tally,
) -> Result<()> {
    let mut line_without_weight = None;
    let mut is_weighted = false;
    layout.each_row(text, first_line, tally, &mut |row| {
        let is_expected =
            |column| column < row.records.len() && (layout.most == usize::MAX || !layout.header.is_empty());
        let lacks_weight = layout.positions[2].is_some_and(is_expected) && row.text(2).is_empty();
        let first = row.name(0)?;
        let second = row.name(1)?;
        if let Some(fault) = sink.fault(file, second) {
            return Err(row.error(fault));
        }
        let weight = match layout.empty_weight {
            Some(weight) if lacks_weight => weight,
            None if lacks_weight => {
                line_without_weight.get_or_insert(row.records.line);
                1.0
            }
            _ => row.weight()?,
        };
        is_weighted |= weight != 1.0;
        sink.row(file, first, second, weight)
    })?;
    let empty_weight = line_without_weight.map(|line| (layout.path.display().to_string(), line));
    tally.merge(Tally { empty_weight, has_weights: is_weighted, ..Tally::default() });
    Ok(())
}

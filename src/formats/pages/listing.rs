//! Finds the files that paths, folders, S3 prefixes and lists stand for.

use super::detect::extension;
use super::files::{LeftOut, PageFile, path_id};
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::formats::folder::{UNFINISHED, entries, is_folder, is_unfinished};
use crate::formats::stream::{self, LEAST_DECODER_MEMORY, unreadable};
use crate::formats::versioned::CurrentFiles;
use crate::formats::{Share, Source, remote};
use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// No path or URL is longer.
const LONGEST_LINE: u64 = 64 << 10;

/// A file in a folder, and why it is not to be opened.
type Found = (PathBuf, Option<LeftOut>);

/// The files that `paths` name or hold, with each folder's in the natural order of their names.
pub(crate) fn list(paths: &[PathBuf]) -> Result<Vec<PageFile>> {
    let mut files = Vec::new();
    for path in paths {
        let path = remote::conceal(path);
        let input: Arc<Path> = path.as_path().into();
        if !is_folder(&path)? {
            let source = Source { path, share: Share::WHOLE };
            files.push(PageFile { source, input, site: None, left_out: None, rows_before: 0 });
            continue;
        }
        let id = path_id(&path);
        let site: Arc<str> = if id.is_empty() || id.ends_with('/') { id } else { id + "/" }.into();
        let mut found = Vec::new();
        walk(&path, None, &mut HashSet::new(), &mut found)?;
        if found.is_empty() && !is_finished_job(&path)? {
            found.push((path, Some(LeftOut::Missing("there is no file in this folder, or under this prefix"))));
        }
        let is_data_set = is_data_set(&found);
        for (path, left_out) in found {
            let left_out = left_out.or((is_data_set && describes_data(&path)).then_some(LeftOut::Description));
            let source = Source { path, share: Share::WHOLE };
            files.push(PageFile { source, input: input.clone(), site: Some(site.clone()), left_out, rows_before: 0 });
        }
    }
    Ok(files)
}

/// The paths or URLs in a list, one a line. `prefix` goes before each that is no URL. Credentials stay in.
pub(crate) fn read_input_list(list: &Path, prefix: Option<&str>) -> Result<Vec<PathBuf>> {
    let list = &remote::conceal(list);
    let mut lines = BufReader::new(stream::open(list, &BytesRead::default(), LEAST_DECODER_MEMORY)?);
    let mut paths = Vec::new();
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let length = (&mut lines).take(LONGEST_LINE).read_until(b'\n', &mut bytes);
        if length.map_err(|cause| unreadable(list, cause))? == 0 {
            break;
        }
        let line =
            str::from_utf8(&bytes).ok().filter(|line| !line.contains('\0') && line.len() < LONGEST_LINE as usize);
        let line = line.ok_or_else(|| Error::at(list, number, "expected a path or URL in UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let path: PathBuf = match prefix {
            Some(prefix) if !prefix.is_empty() && !remote::is_remote(Path::new(line)) => {
                format!("{}/{}", prefix.trim_end_matches('/'), line.trim_start_matches('/')).into()
            }
            _ => line.into(),
        };
        if !remote::is_remote(&path) && !path.exists() {
            let advice =
                if prefix.is_none() { "; if the list is relative to a folder or URL, give --input-prefix" } else { "" };
            return Err(Error::at(list, number, format_args!("there is no file {:?}{advice}", path.display())));
        }
        paths.push(path);
    }
    if paths.is_empty() {
        return Err(Error::input(format_args!("{}: the list names no input", list.display())));
    }
    Ok(paths)
}

/// `seen` has the local folders so far, since links between them may run in a circle.
fn walk(
    folder: &Path,
    table: Option<&CurrentFiles>,
    seen: &mut HashSet<PathBuf>,
    files: &mut Vec<Found>,
) -> Result<()> {
    if !remote::is_remote(folder) && !seen.insert(fs::canonicalize(folder).map_err(|cause| unreadable(folder, cause))?)
    {
        return Ok(());
    }
    let entries = entries(folder)?;
    let own_table = CurrentFiles::of(folder, &entries)?;
    let table = own_table.as_ref().or(table);
    for entry in &entries {
        let path = entry.path.clone();
        if is_unfinished(entry, &entries) {
            files.push((path, Some(LeftOut::Missing(UNFINISHED))));
        } else if is_hidden(&entry.name.to_string_lossy()) {
            continue;
        } else if entry.is_folder {
            walk(&path, table, seen, files)?;
        } else if table.is_some_and(|table| !table.contains(&path)) {
            continue;
        } else if !entry.is_special {
            files.push((path, None));
        } else if !path.exists() {
            files.push((path, Some(LeftOut::Missing("this is a link to a file that is not there"))));
        }
    }
    Ok(())
}

/// Whether Spark or Hadoop has marked the folder as whole. Such a job may well have had no rows to write.
fn is_finished_job(folder: &Path) -> Result<bool> {
    Ok(entries(folder)?.iter().any(|entry| entry.name == "_SUCCESS"))
}

/// Hidden files, and what Spark and Hadoop keep beside their output.
///
/// Spark itself passes over every name that starts with `_`, but saved sites have pages in folders such as `_posts`.
fn is_hidden(name: &str) -> bool {
    const NAMES: [&str; 6] = ["_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_spark_metadata", "__MACOSX"];
    const STARTS: [&str; 4] = [".", "_committed_", "_started_", "__magic"];
    const ENDS: [&str; 2] = ["._COPYING_", "$folder$"];
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
}

/// Whether a folder's pages are all in files of many documents, as in a data set from Hugging Face.
fn is_data_set(files: &[Found]) -> bool {
    let extensions =
        || files.iter().filter(|(path, _)| !describes_data(path)).map(|(path, _)| extension(&remote::file_name(path)));
    extensions().all(|extension| !matches!(&*extension, "html" | "htm" | "xhtml" | "shtml" | "txt" | "md" | "rst"))
        && extensions()
            .any(|extension| matches!(&*extension, "parquet" | "arrow" | "jsonl" | "ndjson" | "json" | "csv" | "tsv"))
}

fn describes_data(path: &Path) -> bool {
    let name = remote::file_name(path).to_ascii_lowercase();
    let stem = name.strip_suffix(".md").or(name.strip_suffix(".txt")).unwrap_or(&name);
    // Hugging Face keeps the results of `map` and `filter` beside the rows that they were made from.
    let is_cache = name.starts_with("cache-") && name.ends_with(".arrow");
    is_cache || matches!(stem, "readme" | "license" | "dataset_info.json" | "dataset_infos.json")
}

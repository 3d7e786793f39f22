//! Synthetic crawls, graphs and vectors of any size, with their true classes.
//!
//! A point's content depends only on the seed, the sizes and the point's number. So memory is constant, and any
//! range of points can be written on its own.

mod crawl;
mod graph;
mod options;
mod random;
#[cfg(test)]
mod tests;
mod vectors;
mod world;

pub(crate) use options::{GenerateOptions, Kind};

use super::guard::Guard;
use crate::base::error::{Error, OnPath, Result};
use crate::runtime::cluster::check_interrupt;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use world::{Generator, World};

/// The size of a pipe's buffer, so that the generator and its reader take turns without waiting.
const CHUNK_BYTES: usize = 64 << 10;

/// What one file holds.
#[derive(Clone, Copy, PartialEq)]
enum GeneratedFile {
    Labels,
    Data,
    Truth,
}

/// Writes the labels, then the data, then the truth.
pub(crate) fn generate(options: &GenerateOptions) -> Result<()> {
    let world = options.world()?;
    let labelled = options.labelled()?;
    let written = options.written()?;
    let mut source: Box<dyn Generator> = match options.kind {
        Kind::Crawl => Box::new(crawl::Crawl::new(world)),
        Kind::Memberships => Box::new(graph::Graph::memberships(world)),
        Kind::Edges => Box::new(graph::Graph::edges(world)),
        Kind::Vectors => Box::new(vectors::Vectors::new(world)),
    };
    let mut write = |part: GeneratedFile, output: &mut dyn Write| match part {
        GeneratedFile::Labels => write_classes(&world, &*source, labelled.clone(), output),
        GeneratedFile::Truth => write_classes(&world, &*source, written.clone(), output),
        GeneratedFile::Data => {
            let mut header = Vec::new();
            source.write_header(&mut header);
            write_points(header, written.clone(), output, &mut |point, text| source.write_point(point, text))
        }
    };
    // Each part that is still to be written, with its file, or none for standard output.
    let mut outputs = Vec::new();
    for (part, name) in [
        (GeneratedFile::Labels, "labels.tsv"),
        (GeneratedFile::Data, options.kind.file_name()),
        (GeneratedFile::Truth, "truth.tsv"),
    ] {
        if part == GeneratedFile::Data && options.stdout {
            outputs.push((part, None));
        } else if let Some(folder) = &options.output
            && !(part == GeneratedFile::Truth && options.no_truth)
        {
            let path = folder.join(name);
            Guard::default().force(true).output("-o", Some(&path)).check(&Default::default())?;
            if options.force || !path.exists() {
                outputs.push((part, Some(path)));
            } else if !holds_the_same(&path, &mut |file| write(part, file))? {
                let advice = "name another folder, or give --force";
                return Err(Error::input(format_args!(
                    "{} is there already, with other contents; {advice}",
                    path.display()
                )));
            }
        }
    }
    if let Some(folder) = &options.output {
        fs::create_dir_all(folder).on(folder)?;
    }
    for (part, path) in outputs {
        match path {
            Some(path) => replace(&path, &mut |file| write(part, file))?,
            None => match write(part, &mut io::stdout().lock()) {
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                outcome => check_interrupt().and(outcome.on(Path::new("standard output")))?,
            },
        }
    }
    Ok(())
}

/// Whether the file has just the bytes that `write` makes. It stops at the first difference.
fn holds_the_same(path: &Path, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<bool> {
    let mut comparison = Comparison(File::open(path).on(path)?);
    let is_same = write(&mut comparison).is_ok() && comparison.0.read(&mut [0]).on(path)? == 0;
    check_interrupt()?;
    Ok(is_same)
}

/// Takes only the bytes that come next in its file.
struct Comparison(File);

impl Write for Comparison {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut present = vec![0; bytes.len()];
        self.0.read_exact(&mut present)?;
        if present == bytes { Ok(bytes.len()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_classes(world: &World, source: &dyn Generator, points: Range<u64>, output: &mut dyn Write) -> io::Result<()> {
    write_points(b"id\tlabel\n".to_vec(), points, output, &mut |point, text| {
        source.write_id(point, text);
        // Writing to memory cannot fail.
        let _ = writeln!(text, "\tclass{}", world.class(point) + 1);
    })
}

fn write_points(
    mut text: Vec<u8>,
    points: Range<u64>,
    output: &mut dyn Write,
    write_point: &mut dyn FnMut(u64, &mut Vec<u8>),
) -> io::Result<()> {
    for point in points {
        write_point(point, &mut text);
        if text.len() >= CHUNK_BYTES {
            check_interrupt().map_err(io::Error::other)?;
            output.write_all(&text)?;
            text.clear();
        }
    }
    output.write_all(&text)?;
    output.flush()
}

/// The file appears only when it is complete.
fn replace(path: &Path, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder).on(path)?;
    let outcome = write(file.as_file_mut());
    check_interrupt().and(outcome.on(path))?;
    file.persist(path).map(drop).map_err(|failed| Error::io(path, failed.error))
}

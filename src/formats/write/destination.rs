//! Where output goes: a file that is replaced in one step, or a pipe or device.

use crate::base::error::{Error, Result};
use flate2::write::GzEncoder;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".inforeg-";
/// The disk is asked to start on every so many bytes, so that little is left to wait for at the end.
const WRITEBACK_BYTES: usize = 8 << 20;

/// What messages call `path`.
pub(super) fn name(path: &Path) -> &Path {
    if path.as_os_str() == "-" { Path::new("standard output") } else { path }
}

pub(super) struct Destination {
    writer: Compressor,
    /// Absent for a pipe or device.
    replaces: Option<Replacement>,
}

struct Replacement {
    target: PathBuf,
    /// Absent where the system offers files without a name, which even a killed run cannot leave behind.
    draft: Option<TempPath>,
}

enum Compressor {
    Direct(Sink),
    Plain(BufWriter<Sink>),
    Gzip(GzEncoder<Sink>),
    Zstd(zstd::Encoder<'static, Sink>),
}

struct Sink {
    file: File,
    /// Otherwise a closed pipe is success.
    tells_of_closed_pipe: bool,
    /// The bytes since the disk was last asked to start.
    waiting: usize,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting >= WRITEBACK_BYTES {
            self.waiting = 0;
            start_writeback(&self.file);
        }
        match self.file.write(bytes) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe && !self.tells_of_closed_pipe => Ok(bytes.len()),
            outcome => outcome.inspect(|count| self.waiting += count),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Destination {
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path, false).map_err(|cause| unwritable(path, cause))
    }

    /// Passes bytes on at once and as they are, whatever the name. A closed pipe is then an error.
    pub fn open_direct(path: &Path) -> Result<Self> {
        Self::try_open(path, true).map_err(|cause| unwritable(path, cause))
    }

    fn try_open(path: &Path, is_direct: bool) -> io::Result<Self> {
        let (file, replaces) = if path.as_os_str() == "-" || path == Path::new("/dev/stdout") {
            (File::from(io::stdout().as_fd().try_clone_to_owned()?), None)
        } else if let Some(target) = regular_target(path)? {
            let (file, draft) = draft_for(&target)?;
            (file, Some(Replacement { target, draft }))
        } else {
            (File::options().append(true).open(path)?, None)
        };
        let sink = Sink { file, tells_of_closed_pipe: is_direct, waiting: 0 };
        let writer = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            _ if is_direct => Compressor::Direct(sink),
            Some(extension) if extension == "gz" => Compressor::Gzip(GzEncoder::new(sink, flate2::Compression::new(2))),
            Some(extension) if extension == "zst" || extension == "zstd" => {
                Compressor::Zstd(zstd::Encoder::new(sink, 1)?)
            }
            _ => Compressor::Plain(BufWriter::with_capacity(1 << 16, sink)),
        };
        Ok(Self { writer, replaces })
    }

    pub fn commit(self) -> io::Result<()> {
        self.seal()?.put_in_place()
    }

    /// Does all that a full disk could stop.
    pub fn seal(self) -> io::Result<Sealed> {
        let Sink { file, .. } = match self.writer {
            Compressor::Direct(sink) => sink,
            Compressor::Plain(writer) => writer.into_inner()?,
            Compressor::Gzip(writer) => writer.finish()?,
            Compressor::Zstd(writer) => writer.finish()?,
        };
        let Some(replacement) = self.replaces else { return Ok(Sealed(None)) };
        file.sync_data()?;
        Ok(Sealed(Some((file, replacement))))
    }
}

/// A whole file that has yet to take its name. A pipe or device has none.
pub(super) struct Sealed(Option<(File, Replacement)>);

impl Sealed {
    pub fn put_in_place(self) -> io::Result<()> {
        let Some((file, Replacement { target, draft })) = self.0 else { return Ok(()) };
        let draft = match draft {
            Some(draft) => draft,
            None => Builder::new()
                .prefix(PREFIX)
                .make_in(folder_of(&target), |name| nameless::link(&file, name))?
                .into_temp_path(),
        };
        Ok(draft.persist(target)?)
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.writer {
            Compressor::Direct(file) => file.write(bytes),
            Compressor::Plain(writer) => writer.write(bytes),
            Compressor::Gzip(writer) => writer.write(bytes),
            Compressor::Zstd(writer) => writer.write(bytes),
        }
    }

    /// Bytes are only promised by [`Destination::commit`].
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Only a hint, which a pipe refuses. An error of the disk shows when the file is synced.
fn start_writeback(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and no memory is passed.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::io(path, cause),
        _ => Error::input(format_args!("{}: cannot be written: {cause}", name(path).display())),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The ordinary file, present or not, that `path` leads to through symbolic links.
fn regular_target(path: &Path) -> io::Result<Option<PathBuf>> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        // This also ends a loop of links.
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
        _ => {}
    }
    if path.file_name().is_none() || path.to_string_lossy().ends_with('/') {
        return Err(io::Error::other("this is not the name of a file"));
    }
    let mut target = path.to_owned();
    // A descriptor that the shell opened is written through, whatever it leads to.
    while !target.starts_with("/dev/fd") && !target.starts_with("/proc") {
        match fs::read_link(&target) {
            Ok(next) => target = folder_of(&target).join(next),
            Err(_) => return Ok(Some(target)),
        }
    }
    Ok(None)
}

/// A new file beside `target`, with its permissions.
fn draft_for(target: &Path) -> io::Result<(File, Option<TempPath>)> {
    let earlier = target.metadata().ok().map(|metadata| metadata.permissions());
    if earlier.is_some() {
        // Renaming would replace even a file that is protected from writing.
        File::options().write(true).open(target)?;
    }
    let (file, draft) = match nameless::create(folder_of(target)) {
        Ok(file) => (file, None),
        Err(_) => {
            let named =
                Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(target));
            let (file, draft) = named.map_err(|cause| io::Error::from(cause.kind()))?.into_parts();
            (file, Some(draft))
        }
    };
    if let Some(permissions) = earlier {
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(permissions);
    }
    Ok((file, draft))
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    pub fn create(folder: &Path) -> io::Result<File> {
        // Without /proc the file could never get its name.
        Path::new("/proc/self/fd").metadata()?;
        File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let to = CString::new(name.as_os_str().as_bytes())?;
        // SAFETY: both pointers are to zero-terminated strings that outlive the call.
        let status = unsafe {
            libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

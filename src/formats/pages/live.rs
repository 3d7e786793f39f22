//! JSON Lines from a pipe or a terminal, each given out as soon as it has come.

use super::batch::{PageBatch, Record};
use crate::base::progress::BytesRead;
use crate::formats::stream::read_line;
use std::io::{self, BufRead, BufReader};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

/// How long a caller waits for a line before it gets to look whether the run has failed.
const PATIENCE: Duration = Duration::from_millis(200);

/// A thread of its own waits for standard input, since a read cannot be interrupted.
pub(super) struct LiveLines(Receiver<io::Result<PageBatch>>);

impl LiveLines {
    /// None unless standard input is a stream that is empty or starts with an object. Nothing is consumed then.
    pub fn open(longest_line: usize, bytes_read: &BytesRead) -> io::Result<Option<Self>> {
        let is_file = std::fs::metadata("/dev/stdin").is_ok_and(|found| found.is_file());
        if is_file || !starts_lines(io::stdin().lock().fill_buf()?) {
            return Ok(None);
        }
        let (sender, receiver) = sync_channel(1);
        let bytes_read = bytes_read.clone();
        std::thread::Builder::new().spawn(move || {
            if let Err(cause) = send_lines(&sender, longest_line, &bytes_read) {
                let _ = sender.send(Err(cause));
            }
        })?;
        Ok(Some(Self(receiver)))
    }

    /// Replaces `batch` if lines come soon. Returns whether more may follow.
    pub fn fill(&self, batch: &mut PageBatch) -> io::Result<bool> {
        match self.0.recv_timeout(PATIENCE) {
            Ok(lines) => *batch = lines?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(false),
        }
        Ok(true)
    }
}

/// An object that is spread over lines has nothing after its brace.
fn starts_lines(head: &[u8]) -> bool {
    matches!(head.trim_ascii_start(), [] | [b'{'] | [b'{', b' ' | b'"' | b'}', ..])
}

fn send_lines(
    sender: &SyncSender<io::Result<PageBatch>>,
    longest_line: usize,
    bytes_read: &BytesRead,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(PageBatch::BYTES, io::stdin());
    let mut batch = PageBatch::default();
    for position in 1.. {
        let start = batch.bytes.len();
        let length = read_line(&mut input, &mut batch.bytes, longest_line)?;
        bytes_read.fetch_add(length as u64, Ordering::Relaxed);
        if !batch.bytes[start..].trim_ascii().is_empty() {
            let block = start..batch.bytes.len();
            batch.records.push(Record {
                header: start..start,
                block,
                is_too_large: length > longest_line,
                position,
                order: 0,
            });
        }
        let would_wait = memchr::memchr(b'\n', input.buffer()).is_none();
        let is_unwanted = would_wait && sender.send(Ok(std::mem::take(&mut batch))).is_err();
        if length == 0 || is_unwanted {
            break;
        }
    }
    Ok(())
}

//! Threads that read the store for requests. Each is a cluster of one worker, so it can call all of `insight`.

use crate::base::error::{Error, Result};
use crate::commands::Resources;
use crate::insight::Corpus;
use crate::runtime::cluster::check_interrupt;
use crate::runtime::worker::Worker;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

const POLL: Duration = Duration::from_millis(250);

/// Differs after every commit, as each renames a new manifest into place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    modified: SystemTime,
    bytes: u64,
}

impl Stamp {
    fn of(folder: &Path) -> Result<Self> {
        let path = folder.join("inforeg.manifest");
        let read = path.metadata().and_then(|found| Ok((found.modified()?, found)));
        let (modified, found) = read.map_err(|cause| Error::io(&path, cause))?;
        Ok(Self { inode: found.ino(), modified, bytes: found.len() })
    }
}

/// The store's last commit.
pub(super) struct Snapshot<'a> {
    pub corpus: Corpus<'a>,
    pub folder: PathBuf,
    pub stamp: Stamp,
}

impl<'a> Snapshot<'a> {
    fn open(worker: Worker<'a>, folder: &Path, stamp: Stamp) -> Result<Self> {
        Ok(Self { corpus: Corpus::open(worker, folder)?, folder: folder.to_owned(), stamp })
    }

    /// The same after a commit. Most of a store's files outlast a solve.
    fn renewed(self, stamp: Stamp) -> Result<Self> {
        let Corpus { worker, store, .. } = self.corpus;
        Ok(Self { corpus: Corpus::of(worker, store.reopen(worker, &self.folder)?)?, folder: self.folder, stamp })
    }

    /// Whether there has been no commit since.
    pub fn is_latest(&self) -> bool {
        Stamp::of(&self.folder) == Ok(self.stamp)
    }
}

type Job = Box<dyn FnOnce(Result<&Snapshot>) + Send>;

pub(super) struct Readers {
    jobs: Sender<Job>,
}

impl Readers {
    pub fn start(threads: usize, folder: &Path, resources: &Resources) -> Result<Self> {
        let (jobs, queue) = channel();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let shared = Arc::new((folder.to_owned(), Arc::clone(&queue)));
            let resources = resources.clone();
            // A job that panics ends its worker, and fails alone.
            let keep_reading = move || {
                while check_interrupt().is_ok() {
                    let shared = Arc::clone(&shared);
                    let _ = resources.run(None, move |worker| {
                        let (folder, queue) = &*shared;
                        work(worker, folder, queue)
                    });
                    std::thread::sleep(POLL);
                }
            };
            std::thread::Builder::new().spawn(keep_reading).map_err(Error::failure)?;
        }
        Ok(Self { jobs })
    }

    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = tokio::sync::oneshot::channel();
        let job: Job = Box::new(move |snapshot: Result<&Snapshot>| {
            // Its client may have left while it waited.
            if !reply.is_closed() {
                let _ = reply.send(snapshot.and_then(job));
            }
        });
        self.jobs.send(job).map_err(|_| Error::failure("the server is stopping"))?;
        replied.await.map_err(|_| Error::failure("the request was not finished"))?
    }
}

fn work(worker: Worker, folder: &Path, queue: &Mutex<Receiver<Job>>) -> Result<()> {
    let mut snapshot: Option<Snapshot> = None;
    loop {
        check_interrupt()?;
        let job = queue.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(POLL);
        // An idle reader looks too, as it would keep the replaced files on disk.
        let stamp = Stamp::of(folder);
        if let Some(stale) = snapshot.take_if(|snapshot| stamp != Ok(snapshot.stamp)) {
            snapshot = stamp.clone().and_then(|stamp| stale.renewed(stamp)).ok();
        }
        let job = match job {
            Ok(job) => job,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        match &snapshot {
            Some(snapshot) => job(Ok(snapshot)),
            None => match stamp.and_then(|stamp| Snapshot::open(worker, folder, stamp)) {
                Ok(opened) => job(Ok(&*snapshot.insert(opened))),
                Err(error) => job(Err(Error::failure(error))),
            },
        }
    }
}

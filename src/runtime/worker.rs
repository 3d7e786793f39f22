//! What every stage is handed: the team that it works in, and its process's memory.

use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::runtime::cluster::{Block, Team};
use crate::runtime::host::KeptTable;
use crate::runtime::memory::Memory;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One thread of a job. All workers run the same code, so a function that says *collective* must be called by all.
#[derive(Clone, Copy)]
pub(crate) struct Worker<'a> {
    pub team: &'a Team,
    pub memory: &'a Memory,
    pub progress: &'a Progress,
    /// Whether all nodes are on one machine, and so share a store's folder.
    pub local: bool,
    /// Takes a table in place of standard output, for a caller in this process.
    pub kept_table: Option<&'a KeptTable>,
}

impl Worker<'_> {
    /// Sends one value to each worker and returns one from each. Collective.
    pub fn exchange_values<T: Serialize + DeserializeOwned>(&self, values: &[T]) -> Result<Vec<T>> {
        let encode = |value| bincode::serialize(value).map(|bytes| Block::from_slice(&bytes)).map_err(Error::failure);
        let received = self.team.exchange(values.iter().map(encode).collect::<Result<_>>()?)?;
        received.iter().map(|block| bincode::deserialize(block.as_slice()).map_err(Error::failure)).collect()
    }

    /// Sends each item to the worker beside it, and returns those sent here. Collective.
    pub fn route<T: Serialize + DeserializeOwned>(
        &self,
        items: impl IntoIterator<Item = (usize, T)>,
    ) -> Result<Vec<T>> {
        let mut outgoing: Vec<Vec<T>> = (0..self.team.size()).map(|_| Vec::new()).collect();
        for (to, item) in items {
            outgoing[to].push(item);
        }
        Ok(self.exchange_values(&outgoing)?.into_iter().flatten().collect())
    }

    /// Puts each question to the worker that `owner` names, and returns the answers in the same order. Collective.
    pub fn ask<Q: Serialize + DeserializeOwned + Clone, A: Serialize + DeserializeOwned>(
        &self,
        questions: &[Q],
        owner: impl Fn(&Q) -> usize,
        mut answer: impl FnMut(&Q) -> Result<A>,
    ) -> Result<Vec<A>> {
        let mut outgoing = vec![Vec::new(); self.team.size()];
        for question in questions.iter() {
            outgoing[owner(question)].push(question.clone());
        }
        let asked = self.exchange_values(&outgoing)?;
        let answers: Result<Vec<Vec<A>>> = asked.iter().map(|asked| asked.iter().map(&mut answer).collect()).collect();
        let mut answers: Vec<_> = self.exchange_values(&answers?)?.into_iter().map(Vec::into_iter).collect();
        Ok(questions.iter().filter_map(|question| answers[owner(question)].next()).collect())
    }

    /// Every worker's items, in the order of the workers. Collective.
    pub fn concatenate<T: Serialize + DeserializeOwned>(&self, items: Vec<T>) -> Result<Vec<T>> {
        Ok(self.team.all_gather(&items)?.into_iter().flatten().collect())
    }

    /// The sum of every worker's `count`. Collective.
    pub fn total(&self, count: u64) -> Result<u64> {
        let mut counts = [count];
        self.team.sum_counts(&mut counts)?;
        Ok(counts[0])
    }

    /// The least of every worker's `value`. Collective.
    pub fn least(&self, value: usize) -> Result<usize> {
        Ok(-self.team.max(-(value as f64))? as usize)
    }
}

/// Runs `job` on `count` threads of one process, each with little memory.
#[cfg(test)]
pub(crate) fn on_workers(count: usize, job: impl Fn(Worker) -> Result<()> + Send + Sync + 'static) {
    let memory = Memory::new(Memory::least(count, 1), count, 1, std::env::temp_dir()).unwrap();
    let options = crate::runtime::cluster::ClusterOptions { workers: Some(count), ..Default::default() };
    let run = move |team: &Team| {
        job(Worker { team, memory: &memory, progress: &Progress::hidden(), local: true, kept_table: None })
    };
    crate::runtime::cluster::Cluster::join(&options, options.topology().unwrap()).unwrap().run(run).unwrap();
}

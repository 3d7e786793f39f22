//! The parts of a saved model, and how they reach the other processes.
//!
//! A section is a small header and some tables. The tables can be large, so they move a chunk at a time.

use super::algebra::Matrix;
use super::words::table::TermTable;
use crate::base::error::{Error, Result};
use crate::runtime::cluster::Block;
use crate::runtime::worker::Worker;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A value that a section can hold. Its fields are stored in their order, so they are part of the stored formats.
pub(super) trait Storable: Serialize + DeserializeOwned {
    /// All tables among its fields, always in the same order.
    fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        Vec::new()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Section {
    pub name: String,
    /// Stored as a `Vec<u8>` would be, but copied in one piece.
    header: Bytes,
    tables: Vec<TermTable>,
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::failure(format_args!("the stored model cannot be read: {cause}"))
}

impl Section {
    pub fn of(mut value: impl Storable) -> Result<Self> {
        let header = bincode::serialize(&value).map_err(Error::failure)?.into();
        let tables = value.tables_mut().into_iter().map(|table| table.clone()).collect();
        Ok(Self { name: String::new(), header, tables })
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn open<T: Storable>(self) -> Result<T> {
        let mut value: T = bincode::deserialize(&self.header).map_err(unreadable)?;
        drop(self.header);
        for (table, filled) in value.tables_mut().into_iter().zip(self.tables) {
            *table = filled;
        }
        Ok(value)
    }
}

impl Storable for Vec<Section> {
    fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        self.iter_mut().flat_map(|section| &mut section.tables).collect()
    }
}

/// Brings the first worker's `value` to the first worker of each other process. Other workers get none. Collective.
pub(super) fn send_to_processes<T: Storable>(worker: Worker, mut value: Option<T>) -> Result<Option<T>> {
    const STEP_VALUES: usize = 256 << 10;
    let team = worker.team;
    if team.nodes() == 1 {
        return Ok(value);
    }
    let receives = team.thread() == 0 && !team.is_root();
    let header = value.as_ref().map(bincode::serialize).transpose().map_err(Error::failure)?;
    let header = to_other_nodes(worker, &header.unwrap_or_default())?;
    if receives {
        value = Some(bincode::deserialize(header.as_slice()).map_err(unreadable)?);
    }
    let mut tables = value.as_mut().map(T::tables_mut).unwrap_or_default();
    let shapes = team.from_root(|| Ok(Vec::from_iter(tables.iter().map(|table| [table.rows, table.width]))))?;
    for (number, [rows, width]) in shapes.into_iter().enumerate() {
        let mut received = Matrix::<u16>::zeros(worker.memory, if receives { rows } else { 0 }, width)?;
        let step = STEP_VALUES.div_ceil(width);
        for first in (0..rows).step_by(step) {
            let part = first..rows.min(first + step);
            let sent = if team.is_root() { tables[number].values.read(part.clone()) } else { &[] };
            let block = to_other_nodes(worker, bytemuck::cast_slice(sent))?;
            if receives {
                received.write(part).copy_from_slice(block.as_slice());
            }
        }
        if receives {
            tables[number].values = Arc::new(received);
        }
    }
    Ok(value)
}

/// The first worker of each other node gets the `bytes` of the first worker of all. Collective.
fn to_other_nodes(worker: Worker, bytes: &[u8]) -> Result<Block> {
    let team = worker.team;
    let block = Block::from_slice(bytes);
    let to =
        |index: usize| if index > 0 && index.is_multiple_of(team.threads()) { block.clone() } else { Block::default() };
    Ok(team.exchange((0..team.size()).map(to).collect())?.swap_remove(0))
}

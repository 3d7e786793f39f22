//! Reads the files of vectors into an intake.

use super::{Inputs, Intake, key_of};
use crate::base::error::{Error, Result};
use crate::base::ids::FamilyId;
use crate::base::progress::BytesRead;
use crate::formats::remote::file_name;
use crate::formats::tables::read_vectors;
use crate::formats::{Source, Tally};
use crate::ingest::records::RecordKind;
use crate::runtime::worker::Worker;
use crate::store::FamilySource;
use std::path::Path;

impl Intake<'_> {
    /// Reads those of `tables` that hold vectors, one file to a thread, and settles each family's dimension. Collective.
    pub(super) fn read_vectors(
        &mut self,
        worker: Worker,
        inputs: &Inputs,
        tables: &[(FamilyId, Source)],
        bytes_read: &BytesRead,
    ) -> Result<()> {
        let Self { metadata, points, vectors, tally, .. } = self;
        let files = tables.iter().filter(|(family, _)| metadata.families[*family].source == FamilySource::Vectors);
        let readers = files.clone().count().clamp(1, worker.team.threads());
        let options = inputs.table_options.within(worker.memory, worker.team.threads() / readers);
        let mut dimensions = Vec::new();
        for (place, (family, source)) in files.enumerate().skip(worker.team.thread()).step_by(worker.team.threads()) {
            let mut dimension = None;
            tally.merge(read_vectors(source, &options, bytes_read, &mut |id, vector| {
                dimension = Some(vector.len());
                let key = key_of(metadata, id);
                if key != id {
                    points.push_of_point(key.as_bytes(), RecordKind::TableId, id.as_bytes())?;
                }
                vectors.push(*family, key.as_bytes(), vector)
            })?);
            dimensions
                .extend(dimension.map(|dimension| (place, *family, dimension, source.path.display().to_string())));
        }
        let mut dimensions = worker.concatenate(dimensions)?;
        dimensions.sort();
        for (_, family, dimension, path) in dimensions {
            let family = &mut metadata.families[family];
            if dimension == 0 {
                return Err(Error::input(format_args!("{path}: the vectors have no numbers")));
            } else if family.dimension != 0 && family.dimension != dimension {
                return Err(Error::input(format_args!(
                    "{path}: the vectors have {dimension} numbers, and the others of the family `{}` have {}; \
                     give these their own NAME=",
                    family.name, family.dimension
                )));
            }
            family.dimension = dimension;
        }
        self.check_numbering(worker, inputs)
    }

    /// Fails if two tables of one family are numbered from the same start. All tables must have been read. Collective.
    fn check_numbering(&mut self, worker: Worker, inputs: &Inputs) -> Result<()> {
        let from_one = worker.team.all_gather(&self.tally.counts_from[1])?.into_iter().flatten().min();
        if let Some(matrix) = self.metadata.note::<String>(Tally::NUMBERING_NOTE)? {
            self.tally.note_first_number(1, Path::new(&matrix), inputs.table_options.number_from);
        }
        if let Some(matrix) = from_one {
            self.metadata.set_note(Tally::NUMBERING_NOTE, &file_name(Path::new(&matrix)))?;
        }
        let own = inputs
            .tables()
            .filter(|(.., path)| self.tally.is_numbered(path) && inputs.table_options.number_from.is_none());
        let own = own.map(|(family, _, path)| (family.to_owned(), path.display().to_string()));
        let mut numbered = worker.concatenate(own.collect())?;
        numbered.sort();
        numbered.dedup();
        // Nodes may know one file by different paths.
        let differ =
            |first: &str, second: &str| worker.local || Path::new(first).file_name() != Path::new(second).file_name();
        if let Some(pair) = numbered.windows(2).find(|pair| pair[0].0 == pair[1].0 && differ(&pair[0].1, &pair[1].1)) {
            return Err(Tally::numbered_alike(pair[0].1.as_ref(), pair[1].1.as_ref()));
        }
        Ok(())
    }
}

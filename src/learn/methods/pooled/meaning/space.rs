//! The encoder's vectors of the sample, on the first worker.

use super::neighbours;
use crate::base::error::{Error, Result};
use crate::encoder::normalise;
use crate::learn::encoding::TextVectors;
use crate::learn::methods::Problem;
use crate::learn::methods::pooled::algebra::Matrix;
use crate::learn::methods::pooled::inputs::BEYOND_LINKS;
use crate::learn::methods::pooled::sample::Sample;
use crate::learn::methods::pooled::training::Training;
use crate::learn::methods::pooled::words::svd::centre;
use crate::runtime::memory::Array;
use crate::store::Store;

/// What the encoder says of the sample and of the classes. Only the first worker's have any rows.
pub(crate) struct EncodedSample {
    /// Zeros for a point without a text.
    pub vectors: Matrix,
    /// For each class, if `--classes` describes them.
    pub descriptions: Vec<f32>,
}

impl EncodedSample {
    /// None without an encoder. A point that it reads counts as reached, in `depths`. Collective.
    pub fn encode(problem: Problem, store: &Store, sample: &Sample, depths: &mut Array<u32>) -> Result<Option<Self>> {
        let Problem { graph, config, given } = problem;
        let Some(texts) = TextVectors::open(graph.worker, store)? else { return Ok(None) };
        let members = Vec::from_iter(sample.members_among(0..usize::MAX).map(|(_, member)| member));
        let points = Vec::from_iter(members.iter().map(|member| (member.shard.number, member.point)));
        let keys = texts.of_points(store, &points)?;
        let mut in_order = keys.iter();
        let vectors = sample.collect(texts.dimension(), &mut |_, vector| match in_order.next() {
            Some(Some(key)) => texts.vector(*key).map(|own| vector.copy_from_slice(&own)),
            _ => Ok(()),
        })?;
        let is_wanted = graph.worker.team.is_root() && !config.encoder.classes.is_empty();
        let described = given.classes.iter().filter(|_| is_wanted);
        let described = described.map(|class| config.encoder.describe(class));
        // One sentence around all names makes their biases more alike. Against a background they are not compared.
        let in_sentence = |name| if given.background.is_some() { name } else { format!("This text is about {name}.") };
        let descriptions = texts.of_texts(&Vec::from_iter(described.map(in_sentence)))?;
        if store.is_durable() {
            texts.prune()?;
        }
        for (member, _) in members.iter().zip(&keys).filter(|(_, key)| key.is_some()) {
            let depth = &mut depths.row_mut(member.row())[0];
            *depth = BEYOND_LINKS.min(*depth);
        }
        Ok(Some(Self { vectors, descriptions }))
    }
}

/// All rows have a length of 1, or are zeros for a point without a text.
pub(crate) struct MeaningSpace {
    /// Less `mean`.
    pub own: Matrix,
    /// The same after smoothing over the nearest neighbours.
    pub smoothed: Matrix,
    pub mean: Vec<f32>,
    /// The sample's votes, and 0 for a point without a text.
    pub votes: Vec<f32>,
    /// As the encoder gave them.
    pub raw: EncodedSample,
}

impl MeaningSpace {
    pub fn new(training: &Training, raw: EncodedSample) -> Result<Self> {
        let mut votes = training.votes.clone();
        raw.vectors.each_row(|row, vector| votes[row] *= f32::from(vector.iter().any(|value| *value != 0.0)));
        let rows = Vec::from_iter((0..votes.len()).filter(|&row| votes[row] > 0.0));
        if rows.is_empty() {
            return Err(Error::input("--encoder needs texts, and no point of the sample has one"));
        }
        let mut own = raw.vectors.copy(training.memory)?;
        let mean = centre(&mut own, &votes);
        own.each_row_mut(|_, vector| normalise(vector));
        let mut smoothed = neighbours::smoothed(training, &own, &rows)?;
        smoothed.each_row_mut(|_, vector| normalise(vector));
        centre(&mut smoothed, &votes);
        smoothed.each_row_mut(|_, vector| normalise(vector));
        Ok(Self { own, smoothed, mean, votes, raw })
    }
}

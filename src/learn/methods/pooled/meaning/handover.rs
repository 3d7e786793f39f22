//! The end of a solve with an encoder: the student takes the encoder's place in the model, and is tested.

use super::{head, student};
use crate::base::error::Result;
use crate::learn::decide::{Beliefs, StudentScores};
use crate::learn::encoding::encoder_of;
use crate::learn::methods::Problem;
use crate::learn::methods::pooled::algebra::Matrix;
use crate::learn::methods::pooled::context::FitContext;
use crate::learn::methods::pooled::ensemble::Ensemble;
use crate::learn::methods::pooled::pool::Pool;
use crate::model::ranks::Ranks;
use crate::model::vector_head::margin;
use crate::results::{Encoding, Fit};

/// `taught` has the pool's scores for the sample, in each lane. Only the first worker has those, and only its `fit` is
/// filled in. Collective.
pub(crate) fn hand_over(
    context: &mut FitContext,
    taught: Option<&[Matrix]>,
    fit: &mut Fit,
) -> Result<Option<StudentScores>> {
    let Problem { graph, given, .. } = context.problem;
    let (store, sample) = (context.bulk.store, context.bulk.sample);
    let Some(encoder) = encoder_of(store)? else { return Ok(None) };
    if let Some(ensemble) = &context.ensemble {
        let points = ensemble.meaning().votes.iter().filter(|vote| **vote > 0.0).count() as u64;
        fit.encoding = Some(Encoding { encoder, points, held_back_error: None, student_held_back_error: None });
    }
    if !store.is_durable() && sample.size as u64 == graph.all_points {
        return Ok(None);
    }
    graph.worker.progress.say("teaching the student");
    let scores = context.on_root(|ensemble| teach(ensemble, taught.unwrap_or_default(), graph.all_points, fit))?;
    let (layout, width) = (context.layout, given.lanes * context.layout.columns());
    let of_members = sample.deliver(scores.as_ref(), width + 1)?;
    let mut beliefs = Beliefs::new(graph, given, None)?;
    let mut taught_rows = Vec::new();
    for (number, member) in sample.members_among(0..usize::MAX) {
        taught_rows.push(member.row());
        let (lanes, is_unseen) = of_members.row(number).split_at(width);
        let is_held_back = given.among(member.shard, member.point.alone()).any(|label| label.lane() > 0);
        if is_held_back || is_unseen[0] > 0.0 {
            let by_class = Vec::from_iter(lanes.chunks_exact(layout.columns()).flat_map(|lane| layout.by_class(lane)));
            beliefs.record(member.shard, member.point.alone(), &by_class, by_class.len())?;
        }
    }
    Ok(Some(StudentScores { evidence: beliefs.evidence()?, taught_rows }))
}

/// The sample's scores without the encoder, lane after lane, and then 1 for a point that the student has not seen.
fn teach(ensemble: &mut Ensemble, taught: &[Matrix], all_points: u64, fit: &mut Fit) -> Result<Matrix> {
    if let Some(space) = ensemble.meaning.take()
        && !ensemble.training.layout.is_multi_label
    {
        fit.head = Some(head::fit(&ensemble.training, &space, &taught[0])?);
    }
    let is_unseen = student::replace_teachers(ensemble, taught)?;
    let mut pool = Pool::weigh(ensemble);
    pool.adjust(ensemble, all_points)?;
    let mut lanes = pool.apply(ensemble)?;
    pool.score_held_back_apart(ensemble, &mut lanes)?;
    if let Some(head) = &mut fit.head {
        let unseen = (0..is_unseen.len()).filter(|&row| is_unseen[row]);
        head.student_margins = Ranks::of(unseen.map(|row| margin(lanes[0].row(row)).into()).collect());
    }
    let mut marks = ensemble.training.zeros(is_unseen.len(), 1)?;
    marks.each_row_mut(|row, mark| mark[0] = is_unseen[row].into());
    lanes.push(marks);
    Matrix::join(ensemble.training.memory, lanes)
}

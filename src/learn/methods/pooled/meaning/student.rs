//! Knowledge distillation: a ridge on the terms imitates the pool's answers for the sample, and replaces the experts
//! that need the encoder.
//!
//! Each lane has a student of its own, which never sees the points whose labels the lane holds back. So those labels
//! weigh and calibrate the student for what it gets right on pages that are new to it.

use crate::base::error::Result;
use crate::config::{Config, ExpertKind};
use crate::learn::methods::pooled::algebra::Matrix;
use crate::learn::methods::pooled::ensemble::{Ensemble, SampleFit, Standing};
use crate::learn::methods::pooled::training::{Example, Training};
use crate::learn::methods::pooled::words::embedding::at_all_widths;
use crate::learn::methods::pooled::words::linear::{LinearInTerms, TermInput};
use crate::learn::methods::pooled::words::ridge::{Coefficients, fit_to_sample};

const TEACHERS: [ExpertKind; 3] = [ExpertKind::Meaning, ExpertKind::Alike, ExpertKind::Names];
/// The teacher's scores are multiplied by this before they become probabilities.
const SHARPNESS: f32 = 2.0;
const PENALTY: f64 = 0.5;
/// The targets are noisy, and a closer fit to them gains nothing.
const TOLERANCE: f64 = 0.02;
/// The student's usual share of the weights. The other experts keep the rest.
const SHARE: f64 = 0.7;
/// At most this share and this number of the points without a label are kept from the student, to show its margins.
const UNSEEN_SHARE: f64 = 0.05;
const MOST_UNSEEN: usize = 500;

/// Puts the student in its teachers' place. `taught` has the pool's scores in each lane.
///
/// Returns for each point whether it was kept from all students.
pub(crate) fn replace_teachers(ensemble: &mut Ensemble, taught: &[Matrix]) -> Result<Vec<bool>> {
    let total: f64 = ensemble.usual.values().sum();
    for kind in TEACHERS {
        ensemble.remove(kind);
    }
    let is_unseen = choose_unseen(&ensemble.training);
    if ensemble.corpus.is_some() {
        let mut config = ensemble.training.config.clone();
        config.pool.tolerance = TOLERANCE;
        let scales = ensemble.embeddings.as_ref().map(|it| at_all_widths(&ensemble.training, it)).transpose()?;
        let lesson = Lesson { ensemble, config: &config, scales: scales.as_ref(), is_unseen: &is_unseen };
        let (lanes, scores) = ensemble.training.each_lane(&|lane| fit_lane(lesson, lane, &taught[lane]))?;
        let others: f64 = ensemble.usual.values().sum();
        for weight in ensemble.usual.values_mut() {
            *weight *= (1.0 - SHARE) * total / others;
        }
        ensemble.usual.insert(ExpertKind::Student, if others > 0.0 { SHARE * total } else { total });
        let student = LinearInTerms { input: TermInput::TfIdf, lanes };
        ensemble.add(ExpertKind::Student, Standing::PLAIN, Some(SampleFit::new(student, scores)))?;
    }
    Ok(is_unseen)
}

/// Those whose hashes end lowest, since the calibration draws its points by the same rule.
fn choose_unseen(training: &Training) -> Vec<bool> {
    let mut open = Vec::from_iter((0..training.points.len()).filter(|&row| !training.points[row].has_label()));
    open.sort_by_key(|&row| training.points[row].hash as u32);
    let count = MOST_UNSEEN.min((UNSEEN_SHARE * open.len() as f64).ceil() as usize);
    let mut is_unseen = vec![false; training.points.len()];
    for &row in &open[..count] {
        is_unseen[row] = true;
    }
    is_unseen
}

/// What all lanes' students share.
#[derive(Clone, Copy)]
struct Lesson<'a> {
    ensemble: &'a Ensemble<'a>,
    config: &'a Config,
    /// The terms' embedding at several widths.
    scales: Option<&'a Matrix>,
    is_unseen: &'a [bool],
}

fn fit_lane(lesson: Lesson, lane: usize, taught: &Matrix) -> Result<(Coefficients, Matrix)> {
    let Lesson { ensemble, config, scales, is_unseen } = lesson;
    let training = &ensemble.training;
    let mut answers = taught.copy(training.memory)?;
    answers.each_row_mut(|_, scores| {
        scores.iter_mut().for_each(|score| *score *= SHARPNESS);
        training.layout.to_probabilities(scores);
    });
    training.clamp(lane, &mut answers);
    let mut is_left_out = is_unseen.to_vec();
    for example in training.examples.iter().filter(|example| example.is_held_back_in(lane)) {
        is_left_out[example.row] = true;
    }
    let rows = Vec::from_iter((0..answers.rows()).filter(|&row| !is_left_out[row]));
    let examples = rows.iter().map(|&row| Example { row, lane: 0, is_stand_in: false }).collect();
    let imitation = training.with_examples(config, examples, answers.select(training.memory, &rows)?);
    drop(answers);
    let (mut lanes, mut scores) = fit_to_sample(&imitation, Some(ensemble.corpus().with_pairs()), scales, PENALTY)?;
    Ok((lanes.remove(0), scores.remove(0)))
}

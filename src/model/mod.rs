//! The update rules, as pure functions on slices. Knows nothing of files or timely.
//!
//! Far from the labels every distribution is nearly uniform, and the class sits in the small differences. So a
//! distribution P over K classes travels in one of two forms that are 0 when it is uniform, and lose no digits near it:
//! the *deviation* K P − 1, and the *log ratio* ln(K P).

pub(crate) mod coding;
pub(crate) mod geometry;
pub(crate) mod novelty;
pub(crate) mod point;
pub(crate) mod ranks;
mod real;
pub(crate) mod score_formula;
pub(crate) mod selection_bias;
pub(crate) mod sets;
pub(crate) mod soft_label;
mod softmax;
pub(crate) mod split_class;
pub(crate) mod tree;
pub(crate) mod vector_head;

pub(crate) use real::Real;
pub(crate) use softmax::{logistic, softmax};

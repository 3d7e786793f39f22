//! [`Parameters`] as the optimizer wants them: a vector that is spread over the workers.

use super::parameters::Parameters;
use crate::engine::Graph;
use crate::error::Result;
use crate::model::point::RowShape;
use argmin_math::{
    ArgminAdd, ArgminDot, ArgminL1Norm, ArgminL2Norm, ArgminMinMax, ArgminMul, ArgminSignum, ArgminSub, ArgminZeroLike,
};
use std::rc::Rc;

/// The optimizer's arithmetic cannot fail, so a failure is kept until the values are next read.
#[derive(Clone)]
pub(super) struct Vector<'a> {
    graph: &'a Graph<'a>,
    shape: RowShape,
    values: Rc<Result<Parameters>>,
}

impl<'a> Vector<'a> {
    pub fn new(graph: &'a Graph<'a>, shape: RowShape, values: Parameters) -> Self {
        Self { graph, shape, values: Rc::new(Ok(values)) }
    }

    pub fn values(&self) -> Result<&Parameters> {
        self.values.as_ref().as_ref().map_err(Clone::clone)
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.values, &other.values)
    }

    fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let fill = |results: &mut [f64], a: &[f64], b: &[f64]| {
            results.iter_mut().zip(a).zip(b).for_each(|((result, &a), &b)| *result = combine(a, b));
        };
        let make = || {
            let (a, b) = (self.values()?, other.values()?);
            let mut result = Parameters::zeros(self.graph, self.shape, a.dense.len() / self.shape.width)?;
            fill(&mut result.dense, &a.dense, &b.dense);
            for rows in a.regions.chunks() {
                fill(result.regions.write(rows.clone()), a.regions.read(rows.clone()), b.regions.read(rows));
            }
            Ok(result)
        };
        Self { graph: self.graph, shape: self.shape, values: Rc::new(make()) }
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.zip(self, |value, _| change(value))
    }
}

/// Collective. After a failure it is NaN, and the failure shows in the next evaluation.
impl ArgminDot<Self, f64> for Vector<'_> {
    fn dot(&self, other: &Self) -> f64 {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (mut own, mut shared) = ([f64::NAN], f64::NAN);
        if let (Ok(a), Ok(b)) = (self.values(), other.values()) {
            shared = dot(&a.dense, &b.dense);
            own = [a.regions.chunks().map(|rows| dot(a.regions.read(rows.clone()), b.regions.read(rows))).sum()];
        }
        self.graph.worker.team.sum(&mut own).map_or(f64::NAN, |()| shared + own[0])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $sign:tt),*) => {$(
        impl $operator<Self, Self> for Vector<'_> {
            fn $method(&self, other: &Self) -> Self {
                self.zip(other, |a, b| a $sign b)
            }
        }

        impl $operator<f64, Self> for Vector<'_> {
            fn $method(&self, other: &f64) -> Self {
                self.map(|a| a $sign other)
            }
        }
    )*};
}

operators!(ArgminAdd add +, ArgminSub sub -, ArgminMul mul *);

impl<'a> ArgminMul<Vector<'a>, Vector<'a>> for f64 {
    fn mul(&self, other: &Vector<'a>) -> Vector<'a> {
        other.map(|value| self * value)
    }
}

impl ArgminL2Norm<f64> for Vector<'_> {
    fn l2_norm(&self) -> f64 {
        self.dot(self).sqrt()
    }
}

// The optimizer's bounds ask for the rest, for an L1 penalty that is never switched on.

impl ArgminL1Norm<f64> for Vector<'_> {
    fn l1_norm(&self) -> f64 {
        self.dot(&self.map(f64::signum))
    }
}

impl ArgminSignum for Vector<'_> {
    fn signum(self) -> Self {
        self.map(f64::signum)
    }
}

impl ArgminZeroLike for Vector<'_> {
    fn zero_like(&self) -> Self {
        self.map(|_| 0.0)
    }
}

impl ArgminMinMax for Vector<'_> {
    fn min(a: &Self, b: &Self) -> Self {
        a.zip(b, f64::min)
    }

    fn max(a: &Self, b: &Self) -> Self {
        a.zip(b, f64::max)
    }
}

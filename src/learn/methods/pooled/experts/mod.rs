//! The experts, one in each file. `docs/contributing.md` has the recipe for a new one.

mod again;
mod alike;
mod around;
mod bayes;
mod columns;
mod focus;
mod hops;
mod interface;
mod kernel;
mod markup;
mod meaning;
mod names;
mod overlap;
mod pairs;
mod pieces;
mod prelude;
mod propagation;
mod ridge;
mod roles;
mod smooth;
mod spread;
mod student;
mod style;
mod ties;
mod trees;

pub(super) use interface::Expert;
pub(super) use spread::LogVisits;

/// In the order in which they are fitted.
pub(super) const EXPERTS: &[&dyn Expert] = &[
    &names::Names,
    &meaning::Meaning,
    &alike::Alike,
    &spread::Spread,
    &propagation::Propagation,
    &roles::Roles,
    &ties::Ties,
    &around::Around,
    &smooth::Smooth,
    &ridge::TopicRidge,
    &pairs::Pairs,
    &style::Style,
    &pieces::Pieces,
    &markup::Markup,
    &overlap::Overlap,
    &trees::Trees,
    &focus::Focus,
    &kernel::Kernel,
    &columns::Columns,
    &bayes::Bayes,
    &again::Again,
    &hops::Hop::<1>,
    &hops::Hop::<2>,
    &student::Student,
];

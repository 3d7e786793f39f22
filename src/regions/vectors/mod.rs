//! Vectors to memberships: each point is the centre of one region, which holds it and its neighbours.

mod arrivals;
mod gather;
#[cfg(test)]
mod tests;

pub(crate) use arrivals::Arrivals;
pub(crate) use gather::gather;

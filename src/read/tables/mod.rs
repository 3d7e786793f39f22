//! Tables and matrices to rows.

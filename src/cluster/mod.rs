//! Workers, processes and the collective operations between them.

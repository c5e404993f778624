//! Whole threads as contexts. The tests of scheduling need the right to use `SCHED_FIFO`, which
//! `scripts/check` obtains.

mod rule;

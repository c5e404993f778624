//! What the ways in tell us of a call, and what we answer.

use crate::report::Cause;
use crate::sys::Start;

/// A call that a thread is about to make.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// For `syscall`, the name and the arguments are those of the system call.
    pub name: &'a str,
    pub arguments: [usize; 6],
    /// The real function, unless the call was trapped.
    pub function: usize,
    pub start: Start,
    /// What it is if it is a violation.
    pub cause: Option<Cause<'a>>,
}

pub enum Step {
    /// It is judged like any call. If it takes a lock, that is one of these arguments.
    Judge([usize; 2]),
    /// It has been dealt with, and all that it does inside is allowed.
    Allow(After),
}

/// What is left to do when an allowed call returns.
#[derive(Clone, Copy, PartialEq, Eq)]
// As a byte, it would have a `Step` copied in pieces that stall the processor.
#[repr(usize)]
pub enum After {
    Nothing,
    NextCycle,
    SameCycle,
}

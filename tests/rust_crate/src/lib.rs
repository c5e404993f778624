//! Mistakes that must not compile.
#![cfg(feature = "misuse")]

#[rtsan::nonblocking(fast)]
pub fn with_arguments() {}

#[rtsan::nonblocking]
pub const fn constant() {}

#[rtsan::blocking]
pub struct NotAFunction;

pub trait Process {
    #[rtsan::no_sanitize_realtime]
    fn without_a_body(&self);
}

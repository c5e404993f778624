//! It only holds what is known. Judging and acting belong to the layers above.

pub mod context;
pub mod locations;
pub mod notice;
pub mod recent;
pub mod returns;
pub mod runtime;
pub mod scope;
pub mod thread;

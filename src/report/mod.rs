//! Reports as text, in LLVM's shape.

mod log;

pub use self::log::Log;
pub use crate::text::printable;

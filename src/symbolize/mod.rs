//! From addresses in a file to functions and source lines.

mod demangle;

pub use self::demangle::demangle;

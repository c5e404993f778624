//! The manual is true. Each test takes its commands, code and expected output from a page.

mod fixes;
mod links;
mod page;
mod reader;
mod recipes;

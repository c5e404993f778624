//! `rtsan-run --plugin`, on plugins with planted bugs and on Debian's.

mod debian;
mod formats;
mod outputs;
mod support;
mod targets;
mod verdicts;

//! A violation with its addresses resolved: what suppressions match and reports show.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kind::Kind;
use crate::record::Event;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub event: Event,
    pub kind: Kind,
    /// The function or system call that was called.
    pub function: String,
    pub pid: u32,
    pub thread_id: u32,
    pub thread_name: String,
    pub context: Option<Context>,
    /// Innermost first, with a frame for each inlined function.
    pub stack: Vec<Arc<Frame>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Context {
    pub api: String,
    pub name: String,
    /// The executable or library that holds the callback.
    pub file: Option<String>,
}

impl Context {
    /// The `api` of a function that `--realtime` named.
    pub const FUNCTION: &str = "function";
    /// The `api` of a whole thread.
    pub const THREAD: &str = "thread";
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// In the memory of the process.
    pub address: u64,
    pub module: Option<Arc<Module>>,
    /// In the module's file.
    pub offset: u64,
    /// Demangled.
    pub function: Option<String>,
    pub source: Option<Source>,
    pub inlined: bool,
    /// The compiler wrote the function, as it may a copy constructor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub implicit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// Why its frames have no names or lines, if that is worth telling.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

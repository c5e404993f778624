//! A violation with its addresses resolved: what suppressions match and reports show.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::circumstance::Circumstance;
use crate::kind::Kind;
use crate::pattern::bare_name;
use crate::record::{self, Event};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub event: Event,
    pub kind: Kind,
    /// The function or system call that was called.
    pub function: String,
    /// The call behind `syscall`, if that is the function.
    pub system_call: Option<String>,
    pub circumstance: Option<Circumstance>,
    pub pid: u32,
    pub thread_id: u32,
    pub thread_name: String,
    pub context: Option<Context>,
    /// Innermost first, with a frame for each inlined function.
    pub stack: Vec<Arc<Frame>>,
    /// The test that was running, or else the command of a child process.
    pub test: Option<String>,
    /// It is shown, but does not fail the run.
    pub allowed: bool,
}

impl Finding {
    /// Whether the scan found it in code that did not run.
    pub fn is_reachable(&self) -> bool {
        self.kind == Kind::Reachable
    }

    /// The function that was called, without its parameters, or `syscall(futex)`.
    pub fn call(&self) -> Cow<'_, str> {
        match &self.system_call {
            Some(name) => format!("{}({name})", self.function).into(),
            None => bare_name(&self.function).into(),
        }
    }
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
    const PLUGIN_FORMATS: [&str; 6] = ["LADSPA", "DSSI", "LV2", "CLAP", "VST2", "VST3"];

    pub fn is_thread(&self) -> bool {
        self.api == Self::THREAD
    }

    /// Whether it is a plugin's callback beside its main one, which processes no audio. Those are
    /// named `PLUGIN: CALLBACK`.
    pub fn is_beside_audio(&self) -> bool {
        let callbacks = ["start_processing", "stop_processing", "reset", "params.flush"];
        let callback = self.name.rsplit_once(": ").map(|(_, callback)| callback);
        self.api == "CLAP" && callback.is_some_and(|it| callbacks.contains(&it))
    }

    /// Whether its file is what the user set out to check, even if that is installed: a plugin, or
    /// a function that they marked or named.
    pub fn is_chosen(&self) -> bool {
        Self::is_chosen_api(&self.api)
    }

    pub fn is_chosen_api(api: &str) -> bool {
        [record::Context::ANNOTATED, Self::FUNCTION].contains(&api)
            || Self::PLUGIN_FORMATS.contains(&api)
    }

    pub fn is_plugin(&self) -> bool {
        Self::PLUGIN_FORMATS.contains(&&*self.api)
    }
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
    /// Whose code it is, if there is more evidence than the module's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// A signal handler returns here, so the frames beyond are those that the signal interrupted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signal: bool,
    /// It reached libc through a function pointer, so a callback that ended in a tail call may be
    /// missing from the stack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub indirect: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Owner {
    /// Its source file is on this machine, and nothing says that it is somebody else's.
    User,
    /// The user's code called it in a module that it had loaded itself.
    Plugin,
    /// The name of a framework, a library or a folder.
    ThirdParty(String),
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

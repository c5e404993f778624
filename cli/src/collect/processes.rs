//! The options and suppressions of each process, which may all differ.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use rtsan_core::channel::EntryId;
use rtsan_core::options::{self, Options, Warning};
use rtsan_core::record::{FileStamp, Process};
use rtsan_core::suppressions::Suppressions;

use crate::own_options::own_options;
use crate::run::{RuleUse, Threads, command_line};

#[derive(Clone, Default)]
pub struct Settings {
    pub pid: u32,
    /// The process's command line, which names the test where the stack does not.
    pub command: Arc<str>,
    pub options: Arc<Options>,
    pub suppressions: Arc<Suppressions>,
    /// It is not the command that we started.
    pub is_child: bool,
}

#[derive(Default)]
pub struct Processes {
    flags: String,
    own: Settings,
    by_entry: IndexMap<EntryId, Settings>,
    /// Each is read once: there may be many processes, and a pipe has no second time.
    rule_sets: HashMap<Origin, Arc<Suppressions>>,
    /// Every rule that any process had, by its text.
    pub rules: IndexMap<String, RuleUse>,
    said: IndexSet<String>,
    unsaid: String,
}

#[derive(PartialEq, Eq, Hash)]
struct Origin {
    files: Vec<(PathBuf, Option<FileStamp>)>,
    built_in: Vec<u8>,
}

impl Processes {
    pub fn new(flags: &str, command: &[OsString]) -> Result<Self> {
        let program = command.first().map(OsString::as_os_str);
        let mut processes = Self { flags: flags.to_owned(), ..Self::default() };
        processes.own =
            processes.load_settings(std::process::id(), own_options(flags, program)?, b"")?;
        let words = Vec::from_iter(command.iter().map(|word| word.to_string_lossy().into()));
        processes.own.command = command_line(&words).into();
        Ok(processes)
    }

    pub fn add(&mut self, id: EntryId, process: &Process<'_>) -> Result<()> {
        let options = Options::of_process(process, &self.flags)?;
        let fallback = Settings { options: options.0.clone().into(), ..self.own.clone() };
        let settings = self.load_settings(process.pid, options, process.default_suppressions);
        let words = process.command.strip_suffix(b"\0").unwrap_or(process.command);
        let words = words.split(|&byte| byte == 0).map(|it| String::from_utf8_lossy(it).into());
        let command = match process.command {
            [] => self.own.command.clone(),
            _ => command_line(&Vec::from_iter(words)).into(),
        };
        let is_child = command != self.own.command;
        let known = settings.as_ref().map_or(fallback, Settings::clone);
        self.by_entry.insert(id, Settings { command, is_child, ..known });
        settings.map(drop)
    }

    fn load_settings(
        &mut self,
        pid: u32,
        (options, warnings): (Options, Vec<Warning>),
        built_in: &[u8],
    ) -> Result<Settings> {
        let warnings = warnings.iter().map(|warning| format!("rtsan-run: {warning}\n"));
        for message in warnings.chain(options.help.then(options::help)) {
            if self.said.insert(message.clone()) {
                self.unsaid += &message;
            }
        }
        Ok(Settings {
            pid,
            suppressions: self.rule_set(&options, built_in)?,
            options: options.into(),
            ..Settings::default()
        })
    }

    fn rule_set(&mut self, options: &Options, built_in: &[u8]) -> Result<Arc<Suppressions>> {
        let stamp =
            |path| Some(FileStamp::from(&fs::metadata(path).ok().filter(|it| it.is_file())?));
        let files = options.suppressions.iter().map(|path| (path.clone(), stamp(path))).collect();
        let origin = Origin { files, built_in: built_in.to_vec() };
        if let Some(known) = self.rule_sets.get(&origin) {
            return Ok(known.clone());
        }
        let rules = Arc::new(Suppressions::of_process(options, built_in)?);
        for rule in rules.rules() {
            let unused = || RuleUse { origin: format!("{}:{}", rule.file, rule.line), count: 0 };
            self.rules.entry(rule.to_string()).or_insert_with(unused);
        }
        self.rule_sets.insert(origin, rules.clone());
        Ok(rules)
    }

    /// The warnings and help that were called for since the last time, each only once in a run.
    pub fn take_messages(&mut self) -> String {
        std::mem::take(&mut self.unsaid)
    }

    pub fn own(&self) -> &Settings {
        &self.own
    }

    /// Ours stand in if that record was lost.
    pub fn get(&self, id: EntryId) -> &Settings {
        self.by_entry.get(&id).unwrap_or(&self.own)
    }

    pub fn all(&self) -> impl Iterator<Item = &Settings> {
        self.by_entry.values()
    }

    /// A sentence for each function pattern or thread name that is not among those `matched`.
    pub fn unmatched(&self, matched: &IndexSet<String>, threads: &Threads) -> IndexSet<String> {
        let mut sentences = IndexSet::new();
        for options in self.all().chain([&self.own]).map(|settings| &settings.options) {
            let is_unmatched = |name: &&String| !matched.contains(*name);
            for (flag, patterns) in
                [("realtime", &options.realtime), ("blocking", &options.blocking)]
            {
                sentences.extend(patterns.iter().filter(is_unmatched).map(|pattern| {
                    format!(
                        "--{flag} {pattern} matched no function in the program or its libraries: \
                         it may be misspelt, inlined or stripped"
                    )
                }));
            }
            sentences.extend(options.realtime_thread.iter().filter(is_unmatched).map(|name| {
                let seen = threads.candidates().map(|it| format!(". {it}")).unwrap_or_default();
                format!("--realtime-thread {name} matched no thread: none took that name{seen}")
            }));
        }
        sentences
    }
}

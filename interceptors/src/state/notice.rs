//! What the user must know about the checking itself. A process says each thing once.

use std::fmt::Display;

use rtsan_core::hash::mix_bytes;
use rtsan_core::record::{Notice, Record, Topic};
use rtsan_core::status;

use super::runtime::{self, Runtime};
use crate::sys::index::Index;
use crate::sys::process::{self, Count};
use crate::sys::{Private, Untrapped, stderr};

static SAID: Index<()> = Index::new();
static FAILURES: Count = Count::new();

/// Whether this is the first time that `key` comes up, for a caller that cannot afford to make its
/// sentence each time.
#[inline]
pub fn is_new(untrapped: &Untrapped, key: u64) -> bool {
    SAID.get(key).is_none() && SAID.get_or_insert(untrapped, key, || Some(())).is_some()
}

pub fn was_told(topic: Topic, text: &str) -> bool {
    SAID.get(key(topic, text)).is_some()
}

fn key(topic: Topic, text: &str) -> u64 {
    mix_bytes(topic as u64, text.as_bytes())
}

pub fn tell(untrapped: &Untrapped, topic: Topic, sentence: impl Display) {
    untrapped.privately(|private| write(private, topic, &sentence));
}

fn write(private: &Private, topic: Topic, sentence: &dyn Display) {
    let reader = runtime::get().and_then(Runtime::reader);
    let text = &sentence.to_string();
    if !is_new(private, key(topic, text)) {
        return;
    }
    let record = Record::Notice(Notice { topic, pid: process::id(private), text });
    match reader.filter(|channel| channel.append(&record, std::iter::empty()).is_ok()) {
        Some(channel) => channel.ring(),
        None if matches!(topic, Topic::Unchecked | Topic::Failure) => stderr::line(private, text),
        None => {}
    }
}

/// Tells the user that part of the program is not checked.
pub fn unchecked(untrapped: &Untrapped, sentence: impl Display) {
    tell(untrapped, Topic::Unchecked, sentence);
}

/// Like [`unchecked`], for a gap that is in the nature of the system. Without `rtsan-run` there is
/// no summary to put it in, so it is only printed on request.
pub fn limited(untrapped: &Untrapped, sentence: impl Display) {
    if runtime::get().is_some_and(|it| it.reader().is_some() || it.options.verbosity > 0) {
        return unchecked(untrapped, sentence);
    }
    untrapped.privately(|private| is_new(private, key(Topic::Unchecked, &sentence.to_string())));
}

/// Tells the user that we failed, and fails the run, but lets the program go on.
pub fn give_up(untrapped: &Untrapped, sentence: impl Display) {
    note_failure();
    tell(untrapped, Topic::Failure, sentence);
}

/// Ends the process with one line that names the cause.
pub fn fail(untrapped: &Untrapped, cause: impl Display) -> ! {
    tell(untrapped, Topic::Failure, cause);
    process::exit(status::OWN_FAILURE)
}

/// We could not do our job, so the process must not exit with 0.
pub fn note_failure() {
    FAILURES.add(1);
}

pub fn has_failed() -> bool {
    FAILURES.get() > 0
}

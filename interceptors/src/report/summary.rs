//! What the library says at exit, when there is no `rtsan-run` to say it.

use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::channel::{Body, Channel, Entry, Reader};
use rtsan_core::record::{Context, EntryId, Record, Topic, Verdict, Violation};
use rtsan_core::report::figures::{self, counted};
use rtsan_core::report::{self, printable};
use rtsan_core::timing::{self, Timing};

use super::reporter;
use crate::state::notice;
use crate::state::runtime::Runtime;
use crate::sys::{Private, process};

/// What `pick` makes of each record of this process's own channel.
fn collect<T>(runtime: &Runtime, pick: impl Fn(&Channel, Entry<'_>, Body) -> Option<T>) -> Vec<T> {
    let mut picked = Vec::new();
    if let Some(channel) = runtime.channel() {
        Reader::new(channel).drain(|entry, body| picked.extend(pick(channel, entry, body)));
    }
    picked
}

fn timings(runtime: &Runtime) -> Vec<(Body, Timing)> {
    collect(runtime, |channel, entry, body| {
        let Record::Context(_) = body.record().ok()? else { return None };
        let figures = EntryId::from_word(entry.counters.get(Context::FIGURES)?.load(Relaxed))?;
        Some((body, Timing::read(channel.figures(figures)?)?))
    })
}

/// Names the options that had no effect. Only `rtsan-run` can make a pattern that matched nothing
/// an error: here it may be meant for another process that inherited the same options.
pub fn tell_of_idle_options(private: &Private, runtime: &Runtime) {
    let (options, pid) = (&runtime.options, process::id(private));
    for pattern in options.realtime.iter().chain(&options.blocking).chain(&options.realtime_thread)
    {
        if !runtime.had_reader() && !notice::was_told(Topic::Matched, pattern) {
            let sentence = format_args!("the pattern {pattern} matched nothing in process {pid}");
            notice::unchecked(private, sentence);
        }
    }
    if options.needs_budgets() && timing::lack_budgets(timings(runtime).iter().map(|it| &it.1)) {
        notice::give_up(private, timing::NO_BUDGET);
    }
}

pub fn print_figures(private: &Private, runtime: &Runtime) {
    if runtime.options.timing {
        print_timings(private, runtime);
    }
    if runtime.options.print_stats_on_exit {
        let stacks = collect(runtime, |_, entry, body| {
            let Record::Violation(Violation { captured: false, .. }) = body.record().ok()? else {
                return None;
            };
            let counters = entry.counters.first_chunk()?;
            Some((Verdict::of(counters), Violation::COUNT.get(counters)))
        });
        reporter::print(private, &report::statistics(&runtime.options, stacks));
    }
}

fn print_timings(private: &Private, runtime: &Runtime) {
    let mut text = String::new();
    for (body, timing) in timings(runtime) {
        let Ok(Record::Context(context)) = body.record() else { continue };
        let name = reporter::name_context(private, runtime, &context).unwrap_or_default();
        let calls = counted(timing.duration_ns.count(), "measured call");
        text += &format!("  {} ({}): {calls}\n", printable(&name), context.api);
        text.extend(figures::timing(&timing).iter().map(|line| format!("      {line}\n")));
    }
    if !text.is_empty() {
        reporter::print(private, &format!("RealtimeSanitizer timing:\n{text}"));
    }
}

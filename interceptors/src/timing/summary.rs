//! What `timing` prints at exit, when there is no `rtsan-run` to do it.

use rtsan_core::channel::Reader;
use rtsan_core::record::{Context, Record};
use rtsan_core::report::figures::{self, counted};
use rtsan_core::report::printable;
use rtsan_core::timing::Timing;

use crate::reporter;
use crate::runtime::Runtime;

/// Must run privately.
pub fn print_summary(runtime: &Runtime) {
    if !runtime.options.timing || runtime.reader().is_some() {
        return;
    }
    let mut text = String::new();
    Reader::new(runtime.channel()).drain(|entry, body| {
        if let Ok(Record::Context(context)) = body.record()
            && let Some(timing) = entry.counters.get(Context::COUNTERS..).and_then(Timing::read)
        {
            let name = reporter::name_context(runtime, &context).name;
            let calls = counted(timing.duration_ns.count(), "measured call");
            text += &format!("  {} ({}): {calls}\n", printable(&name), context.api);
            text.extend(figures::timing(&timing).iter().map(|line| format!("      {line}\n")));
        }
    });
    if !text.is_empty() {
        reporter::print(&format!("RealtimeSanitizer timing:\n{text}"));
    }
}

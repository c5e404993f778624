//! Who holds the mutex that a call site locks, in words.

use rtsan_core::pattern::short_name;

use super::words::{self, counted, duration};
use crate::run::{Contention, Holder, Run, Site};

const MOST_HOLDERS: usize = 3;

/// Nothing, unless `--timing` followed a mutex of `site`.
pub fn contention(run: &Run, site: &Site<'_>) -> Vec<String> {
    let known = site.stacks.iter().filter_map(|(_, tally)| tally.contention.clone());
    let merged = known.reduce(|mut all, one| {
        all.merge(one);
        all
    });
    let Some(Contention { waits, worst_wait_ns, holders }) = merged else { return Vec::new() };
    let mut lines = vec![match (waits, holders.len()) {
        (0, 0) => "never had to wait: nobody else took the mutex".into(),
        (0, _) => "never had to wait in this run".into(),
        _ => format!(
            "had to wait {}, for {} at worst",
            counted(waits, "time"),
            duration(worst_wait_ns)
        ),
    }];
    lines.extend(holders.iter().take(MOST_HOLDERS).map(|it| holder(run, it)));
    if let more @ 1.. = holders.len().saturating_sub(MOST_HOLDERS) {
        lines.push(format!("and {}", counted(more, "more holder")));
    }
    lines
}

fn holder(run: &Run, Holder { thread_name, site, worst_hold_ns, is_inversion }: &Holder) -> String {
    let mut line = format!("held by thread \"{thread_name}\"");
    if let Some(site) = site {
        line += &format!(" from {}", words::short_location(run, site));
        line.extend(site.function.as_deref().map(|name| format!(" in {}", short_name(name))));
    }
    let inversion = if *is_inversion { ": a priority inversion" } else { "" };
    format!("{line}, for {} at worst{inversion}", duration(*worst_hold_ns))
}

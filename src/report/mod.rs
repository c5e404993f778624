//! Reports as text, in LLVM's shape, so that people's scripts and editors keep working.

mod advice;
pub mod figures;
mod notes;
mod sources;
mod stack;
mod style;
#[cfg(test)]
mod tests;

use anstyle::AnsiColor;

pub use self::advice::advice;

use self::notes::Notes;
pub use self::notes::{missing_callback, without_counted_phrases};
pub use self::sources::{Excerpt, NEWER_SOURCE, Sources, is_newer_than_code};
pub use self::stack::{place, stack};
pub use self::style::Style;
use crate::finding::Finding;
pub use crate::log::Log;
use crate::options::Options;
use crate::record::Event;
use crate::record::Verdict;
pub use crate::text::printable;

const HEADLINE: anstyle::Style = AnsiColor::Red.on_default().bold();
const REASON: anstyle::Style = AnsiColor::Blue.on_default().bold();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// All that comes before the summary, with its last newline.
    pub body: String,
    /// The `SUMMARY` line, without colour or a newline.
    pub summary: String,
}

/// Remembers the source files that it has read.
#[derive(Default)]
pub struct Renderer {
    notes: Notes,
}

impl Renderer {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that gives each piece of advice only once.
    pub fn without_repeats() -> Self {
        let mut renderer = Self::default();
        renderer.notes.given = Some(Default::default());
        renderer
    }

    pub fn render(&mut self, finding: &Finding, style: &Style) -> Report {
        let title = title(finding.event);
        let headline = format!("=={}==ERROR: RealtimeSanitizer: {title}", finding.pid);
        let body = [
            &style.paint(HEADLINE, &headline),
            "\n",
            &style.paint(REASON, &reason(finding)),
            "\n",
            &stack(&finding.stack, style),
            &self.notes.render(finding, style),
        ]
        .concat();
        let mut summary = format!("SUMMARY: RealtimeSanitizer: {title}");
        if let Some(frame) = finding.user_frame() {
            summary += &format!(" {}", place(frame, style));
            if let Some(function) = frame.function.as_deref().filter(|_| style.symbolize) {
                summary.extend([" in ", &printable(function)]);
            }
        }
        Report { body, summary }
    }
}

/// What follows `RealtimeSanitizer:` in the first and last lines of a report.
pub fn title(event: Event) -> &'static str {
    match event {
        Event::LibraryCall => "unsafe-library-call",
        Event::SystemCall => "unsafe-system-call",
        Event::BlockingCall => "blocking-call",
        Event::Unbalanced => "unbalanced-context",
        Event::PageFault => "page-fault",
        Event::Deadline => "deadline-overrun",
        Event::Denormal => "denormal",
    }
}

/// The second line of a report.
pub fn reason(finding: &Finding) -> String {
    let name = printable(&finding.function);
    match finding.event {
        Event::LibraryCall => {
            format!("Intercepted call to real-time unsafe function `{name}` in real-time context!")
        }
        Event::SystemCall => format!("Intercepted system call `{name}` in real-time context!"),
        Event::BlockingCall => format!("Call to blocking function `{name}` in real-time context!"),
        Event::Unbalanced => format!("Unbalanced call to `{name}`, which has nothing to end!"),
        Event::PageFault => "Page fault in real-time context!".into(),
        Event::Deadline => "Real-time context overran its deadline!".into(),
        Event::Denormal => "Arithmetic on a subnormal number in real-time context!".into(),
    }
}

/// What `print_stats_on_exit` prints. LLVM has the last line only if a suppression file is named.
pub fn statistics(options: &Options, counts: impl IntoIterator<Item = (Verdict, u64)>) -> String {
    let (mut total, mut stacks, mut suppressed) = (0_u64, 0, 0_u64);
    for (verdict, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        match verdict {
            Verdict::Reported => (total, stacks) = (total.saturating_add(count), stacks + 1),
            Verdict::Suppressed => suppressed = suppressed.saturating_add(count),
            Verdict::Pending | Verdict::Held => {}
        }
    }
    // As in LLVM, this counts the reports.
    let unique = if options.suppress_equal_stacks { stacks } else { total };
    let suppressed = (suppressed > 0 || !options.suppressions.is_empty())
        .then(|| format!("    Suppression count: {suppressed}\n"));
    format!(
        "RealtimeSanitizer exit stats:\n    Total error count: {total}\n    Unique error count: {unique}\n{}",
        suppressed.unwrap_or_default()
    )
}

//! Phrases that several outputs share, so that they all say the same thing.

use std::borrow::Cow;

use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::pattern::bare_name;
use rtsan_core::record::Event;
pub use rtsan_core::report::figures::{counted, duration, timing};
use rtsan_core::report::{Style, place};

use crate::run::{Ending, Outcome, Run};

/// Longer names lose their template arguments.
const LONG_NAME: usize = 60;

/// A function's name without what hides it: return type, parameters and long template arguments.
pub fn function(name: &str) -> Cow<'_, str> {
    let name = bare_name(name);
    if name.len() <= LONG_NAME {
        return name.into();
    }
    // Rust's `<Type as Trait>::method` starts with a bracket that holds the name itself.
    let kept = i64::from(name.starts_with('<'));
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for letter in name.chars() {
        depth -= i64::from(letter == '>' && previous != '-');
        if depth <= kept {
            short.push(letter);
        }
        if letter == '<' {
            depth += 1;
            short.extend((depth == kept + 1).then_some("..."));
        }
        previous = letter;
    }
    if depth == 0 { short.into() } else { name.into() }
}

/// What happened: the function that was called, if there is one.
pub fn call(finding: &Finding) -> Cow<'_, str> {
    match finding.event {
        Event::PageFault => "page fault".into(),
        Event::Deadline => "deadline overrun".into(),
        _ => function(&finding.function),
    }
}

/// [`call`], and the library function through which the call site reached it.
pub fn call_and_route(finding: &Finding) -> String {
    let site = finding.call_site();
    let inner = finding.frames_in_context().iter().take_while(|&frame| Some(frame) != site);
    let route = inner.last().filter(|frame| !frame.is_ours());
    let route = route.and_then(|frame| match &frame.function {
        Some(name) => Some(function(name)),
        None => Some(frame.module.as_ref()?.file_name().into()),
    });
    let call = call(finding);
    match route.filter(|route| *route != call) {
        Some(route) => format!("{call} via {route}"),
        None => call.into(),
    }
}

/// `src/synth.c:31:13`, or `synth.so+0x1234`.
pub fn location(frame: &Frame, style: &Style) -> String {
    match &frame.module {
        Some(module) if frame.source.is_none() || !style.symbolize => {
            format!("{}+{:#x}", module.file_name(), frame.offset)
        }
        _ => place(frame, style).to_string(),
    }
}

/// `pure_data (JACK)`.
pub fn context(context: &Context) -> String {
    format!("{} ({})", function(&context.name), context.api)
}

/// The result of a run with `sites` call sites, in one sentence without its full stop.
pub fn verdict(run: &Run, sites: usize) -> String {
    let found = if sites > 0 {
        format!("{} at {}", counted(run.violations(), "violation"), counted(sites, "call site"))
    } else if run.checked_calls() > 0 {
        let contexts = run.contexts.values().filter(|activity| activity.checked_calls() > 0);
        let contexts = counted(contexts.count(), "real-time context");
        format!("no violations in {} of {contexts}", counted(run.checked_calls(), "call"))
    } else if run.contexts.values().any(|activity| activity.calls > 0) {
        "nothing was checked: every call fell within --warmup".into()
    } else {
        "nothing was checked: no real-time context was ever entered".into()
    };
    match run.outcome() {
        Outcome::ProgramFailed(Ending::Exited(status)) => {
            format!("{found}; the program exited with status {status}")
        }
        Outcome::ProgramFailed(Ending::Signaled(signal)) => {
            format!("{found}; the program died of signal {signal}")
        }
        Outcome::ProgramFailed(_) => format!("{found}; the program was interrupted"),
        Outcome::OwnFailure => format!("{found}, but the check itself failed"),
        _ => found,
    }
}

/// What to try when the verdict is that nothing was checked.
pub fn hint(run: &Run) -> Option<&'static str> {
    (run.outcome() == Outcome::NothingChecked).then_some(match run.contexts.is_empty() {
        true => {
            "Mark the real-time code, or name it with --realtime SYMBOL or --realtime-thread NAME. \
             --allow-empty accepts a run that has none."
        }
        false => "Let the program run for longer. --allow-empty accepts a run that checks nothing.",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_names_lose_their_template_arguments() {
        assert_eq!(function("void mix<float>(float*, int)"), "mix<float>");
        let voice = "synth::Voice<float, 16ul, synth::Linear>";
        assert_eq!(
            function(&format!(
                "std::vector<{voice}, std::allocator<{voice}>>::push_back({voice}&&)"
            )),
            "std::vector<...>::push_back"
        );
        assert_eq!(
            function("<alloc::vec::Vec<fn() -> synth::Voice> as core::ops::drop::Drop>::drop"),
            "<alloc::vec::Vec<...> as core::ops::drop::Drop>::drop"
        );
        let shift = format!("{voice}::{voice}::operator<<");
        assert_eq!(function(&shift), shift);
    }
}

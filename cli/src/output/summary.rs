//! What a run ends with on the terminal: its causes, what was checked, and the verdict.

use anstyle::AnsiColor;
use rtsan_core::finding::Context;
use rtsan_core::pattern::short_name;
use rtsan_core::report::{Style, printable, without_counted_phrases};

use super::words::{self, counted};
use crate::run::{Activity, Outcome, Run, Site};

const PLAIN: anstyle::Style = anstyle::Style::new();
const BOLD: anstyle::Style = PLAIN.bold();
const BAD: anstyle::Style = AnsiColor::Red.on_default().bold();
const GOOD: anstyle::Style = AnsiColor::Green.on_default().bold();
const DOUBTFUL: anstyle::Style = AnsiColor::Yellow.on_default().bold();

/// The contexts that a site's entry names; the reports and files have them all.
const MOST_CONTEXTS: usize = 5;

/// With `advise`, each site gets the advice that its report would have given.
pub fn render(run: &Run, style: &Style, advise: bool) -> String {
    let mut page = Page { run, style, text: String::new() };
    let sites = run.sites();
    let saw_code = !sites.is_empty() || !run.contexts.is_empty();

    page.section("Violations by call site, worst first:", &sites, |page, site| {
        page.site(site, advise);
    });
    if let Some(hint) = words::missing_lines(&sites).filter(|_| style.symbolize) {
        page.line(2, PLAIN, &hint);
    }
    page.section("Real-time contexts:", &run.contexts, |page, (context, activity)| {
        page.context(context, activity);
    });
    let rules = run.rules.iter().filter(|_| saw_code);
    let (used, unused): (Vec<_>, Vec<_>) = rules.partition(|(_, rule)| rule.count > 0);
    page.section(
        &format!("Suppressed {}:", counted(run.suppressed, "violation")),
        used,
        |page, (text, rule)| {
            page.line(2, PLAIN, &format!("{} by {text} ({})", rule.count, rule.origin));
        },
    );
    page.section("Suppression rules that matched nothing:", unused, |page, (text, rule)| {
        page.line(2, PLAIN, &format!("{text} ({})", rule.origin));
    });
    page.section("Not checked:", run.gaps(), |page, sentence| page.line(2, PLAIN, &sentence));
    if !page.text.is_empty() {
        page.text.push('\n');
    }

    for failure in &run.failures {
        page.line(0, BAD, &format!("rtsan-run: {failure}"));
    }
    if saw_code || (run.failures.is_empty() && !run.allows_empty()) {
        page.verdict(sites.len());
    }
    without_counted_phrases(page.text)
}

struct Page<'a> {
    run: &'a Run,
    style: &'a Style,
    text: String,
}

impl Page<'_> {
    /// All text passes through here, so none of it can act on the terminal.
    fn line(&mut self, indent: usize, look: anstyle::Style, text: &str) {
        self.text.extend([&" ".repeat(indent), &*self.style.paint(look, &printable(text)), "\n"]);
    }

    fn section<Item>(
        &mut self,
        title: &str,
        items: impl IntoIterator<Item = Item>,
        mut show: impl FnMut(&mut Self, Item),
    ) {
        for (number, item) in items.into_iter().enumerate() {
            if number == 0 {
                self.text.push('\n');
                self.line(0, BOLD, title);
            }
            show(self, item);
        }
    }

    fn site(&mut self, site: &Site<'_>, advise: bool) {
        let frame = site.frame;
        let mut title = frame.map_or("(no stack)".into(), |it| words::location(it, self.style));
        if self.style.symbolize
            && let Some(function) = frame.and_then(|frame| frame.function.as_deref())
        {
            title.extend([" in ", &short_name(function)]);
        }
        self.line(2, BOLD, &title);
        let source = site.source().filter(|_| self.style.symbolize);
        if let Some(line) = source.and_then(|source| self.run.line_at(source)) {
            self.line(6, PLAIN, &format!("| {}", line.trim()));
            if let Some(doubt) = source.and_then(|source| self.run.doubt_about(source)) {
                self.line(6, PLAIN, &format!("({doubt})"));
            }
        }
        for call in &site.calls {
            let (kind, times) = (call.finding().kind, counted(call.count, "time"));
            let call = match self.style.symbolize {
                true => words::call_and_routes(call),
                false => words::call(call.finding()).into(),
            };
            self.line(6, PLAIN, &format!("{kind}: {call}, {times}"));
        }
        for (context, frequency) in site.contexts.iter().take(MOST_CONTEXTS) {
            self.line(6, PLAIN, &words::frequency(context, frequency));
        }
        if site.contexts.len() > MOST_CONTEXTS {
            let more = counted(site.contexts.len() - MOST_CONTEXTS, "more context");
            self.line(6, PLAIN, &format!("and in {more}"));
        }
        if advise {
            words::advice(site).into_iter().for_each(|advice| self.line(6, PLAIN, advice));
        }
    }

    fn context(&mut self, context: &Context, activity: &Activity) {
        let file = context.file.as_deref().map(|file| format!(", {}", self.style.path(file)));
        let (name, file) = (short_name(&context.name), file.unwrap_or_default());
        let mut line =
            format!("{name} ({}{file}): {}", context.api, counted(activity.calls, "call"));
        if activity.warmup_calls > 0 {
            line += &format!(" ({} unchecked for warm-up)", activity.warmup_calls);
        }
        if activity.wakes > 0 {
            line += &format!(", {} (allowed)", counted(activity.wakes, "wake"));
        }
        self.line(2, PLAIN, &line);
        for line in activity.timing.iter().flat_map(words::timing) {
            self.line(6, PLAIN, &line);
        }
    }

    fn verdict(&mut self, sites: usize) {
        let look = match self.run.outcome() {
            Outcome::Passed => GOOD,
            _ if sites > 0 => BAD,
            _ => DOUBTFUL,
        };
        self.line(0, look, &format!("rtsan-run: {}", words::verdict(self.run, sites)));
        if let Some(hint) = words::hint(self.run) {
            self.line(0, PLAIN, hint);
        }
    }
}

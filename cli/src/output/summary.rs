//! What a run ends with on the terminal: its causes, what was checked, and the verdict.

use anstyle::AnsiColor;
use indexmap::IndexMap;
use rtsan_core::finding::Context;
use rtsan_core::pattern::short_name;
use rtsan_core::report::{self, Style, printable, without_counted_phrases};

use super::Detail;
use super::lock_words;
use super::selection::MOST_THIRD_PARTY_REPORTS;
use super::words::{self, counted};
use super::{plugins, scan_words};
use crate::run::{Activity, Call, Outcome, Run, Site, Verdict};

const PLAIN: anstyle::Style = anstyle::Style::new();
const BOLD: anstyle::Style = PLAIN.bold();
const BAD: anstyle::Style = AnsiColor::Red.on_default().bold();
const GOOD: anstyle::Style = AnsiColor::Green.on_default().bold();
const DOUBTFUL: anstyle::Style = AnsiColor::Yellow.on_default().bold();

// How many entries each list has without `--show-all`. The files have them all.
const MOST_OWN_SITES: usize = 25;
const MOST_OWNERS: usize = 8;
const MOST_SITES_OF_AN_OWNER: usize = 5;
const MOST_DETAILS: usize = 5;
/// With more plugins than this, the table leaves out what was exercised.
const MOST_COVERAGES: usize = 5;
const WIDEST_NAME: usize = 40;
const MOST_ENTRIES: usize = 20;

pub fn render(run: &Run, sites: &[Site<'_>], style: &Style, detail: Detail) -> String {
    let foreign = sites.iter().filter(|site| !site.allowed && site.third_party.is_some());
    let lacks_reports = foreign.flat_map(|site| &site.calls).count() > MOST_THIRD_PARTY_REPORTS;
    let is_cut = lacks_reports && !detail.quiet && !detail.all;
    let mut page = Page { run, style, all: detail.all, is_cut, text: String::new() };
    let saw_code = !sites.is_empty() || !run.contexts.is_empty() || !run.plugins.is_empty();

    page.sites(sites);
    let hints = words::missing_lines(run, sites).into_iter().filter(|_| style.symbolize);
    hints.for_each(|hint| page.line(2, PLAIN, &hint));
    // A report would have given it, but what is allowed has none.
    let advised = sites.iter().filter(|site| match site.allowed {
        true => site.third_party.is_none(),
        false => detail.quiet || site.reachable,
    });
    let mut advice = IndexMap::new();
    for finding in advised.flat_map(|site| &site.calls).map(Call::finding) {
        advice.entry(report::advice(finding)).or_insert(finding.kind);
    }
    page.section("Advice:", advice, |page, (advice, kind)| {
        page.line(2, PLAIN, &format!("{kind}: {advice}"));
    });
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
    page.plugins();
    if page.is_cut {
        page.text.push('\n');
        page.line(0, PLAIN, "--show-all prints what is left out above; --html and --json save it.");
    }
    if !page.text.is_empty() {
        page.text.push('\n');
    }

    for failure in &run.failures {
        page.line(0, BAD, &format!("rtsan-run: {failure}"));
    }
    if saw_code || (run.failures.is_empty() && !run.allows_empty()) {
        page.verdict(sites);
    }
    without_counted_phrases(page.text)
}

struct Page<'a> {
    run: &'a Run,
    style: &'a Style,
    all: bool,
    is_cut: bool,
    text: String,
}

impl Page<'_> {
    /// All text passes through here, so none of it can act on the terminal.
    fn line(&mut self, indent: usize, look: anstyle::Style, text: &str) {
        self.text.extend([&" ".repeat(indent), &*self.style.paint(look, &printable(text)), "\n"]);
    }

    fn title(&mut self, title: &str) {
        self.text.push('\n');
        self.line(0, BOLD, title);
    }

    fn section<Item>(
        &mut self,
        title: &str,
        items: impl IntoIterator<Item = Item>,
        show: impl FnMut(&mut Self, Item),
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.title(title);
            self.list(items, MOST_ENTRIES, (2, ""), show);
        }
    }

    /// Shows the first `most` of `items`, and counts the rest, as `noun`s if there is one.
    fn list<Item>(
        &mut self,
        items: impl IntoIterator<Item = Item>,
        most: usize,
        (indent, noun): (usize, &str),
        mut show: impl FnMut(&mut Self, Item),
    ) {
        let mut items = items.into_iter();
        let most = if self.all { usize::MAX } else { most };
        items.by_ref().take(most).for_each(|item| show(self, item));
        if let more @ 1.. = items.count() {
            self.line(
                indent,
                PLAIN,
                &match noun {
                    "" => format!("and {more} more"),
                    noun => format!("and {}", counted(more, &format!("more {noun}"))),
                },
            );
            self.is_cut = true;
        }
    }

    fn sites(&mut self, sites: &[Site<'_>]) {
        // A long list need not name the same test in every entry.
        let mut tests = sites.iter().map(|site| words::tests(self.run, site));
        let first = tests.next().flatten().filter(|_| sites.len() > MOST_DETAILS);
        let common = first.filter(|first| tests.all(|tests| tests.as_ref() == Some(first)));
        self.list(
            sites.chunk_by(Site::is_listed_with),
            MOST_OWNERS,
            (0, "owner"),
            |page, sites| {
                page.title(&format!("{}:", words::heading(&sites[0])));
                let is_own = sites[0].third_party.is_none();
                let most = if is_own { MOST_OWN_SITES } else { MOST_SITES_OF_AN_OWNER };
                page.list(sites, most, (2, "call site"), |page, site| {
                    page.site(site);
                    if let Some(tests) = words::tests(page.run, site).filter(|_| common.is_none()) {
                        page.line(6, PLAIN, &tests);
                    }
                });
            },
        );
        if let Some(tests) = common {
            self.line(2, PLAIN, &format!("All these call sites are in the {tests}"));
        }
    }

    fn site(&mut self, site: &Site<'_>) {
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
        if let Some(doubt) = words::doubt(site) {
            self.line(6, PLAIN, &format!("({doubt})"));
        }
        self.list(&site.calls, 2 * MOST_DETAILS, (6, "function"), |page, call| {
            let line = match page.style.symbolize {
                true => words::call_line(call),
                false => {
                    let (finding, times) =
                        (call.finding(), words::times(call.finding(), call.count));
                    format!("{}: {}, {times}", finding.kind, words::call(finding))
                }
            };
            page.line(6, PLAIN, &line);
            if site.reachable {
                let chain = scan_words::chain(page.run, call.finding(), page.style.symbolize);
                page.line(6, PLAIN, &format!("chain: {chain}"));
            }
        });
        self.list(&site.contexts, MOST_DETAILS, (6, "context"), |page, (context, frequency)| {
            page.line(6, PLAIN, &words::frequency(context, frequency));
        });
        for line in lock_words::contention(self.run, site).iter().filter(|_| self.style.symbolize) {
            self.line(6, PLAIN, line);
        }
        for line in plugins::site_triggers(self.run, site) {
            self.line(6, PLAIN, &line);
        }
    }

    /// The worst come last, beside the verdict.
    fn plugins(&mut self) {
        let mut judged = self.run.judged_plugins();
        judged.sort_by_key(|it| it.verdict);
        let names = judged.iter().map(|it| it.plugin.name.chars().count());
        let Some(width) = names.max().map(|widest| widest.min(WIDEST_NAME)) else { return };
        let shows_coverage = self.all || judged.len() <= MOST_COVERAGES;
        self.is_cut |= !shows_coverage;
        self.title("Plugins:");
        for it in &judged {
            let look = match it.verdict {
                Verdict::Passed => GOOD,
                Verdict::Stopped | Verdict::Unchecked => DOUBTFUL,
                _ => BAD,
            };
            let word = format!("  {:9}", it.verdict.word());
            self.text += &self.style.paint(look, &word);
            self.line(1, PLAIN, &format!("{:width$}  {}", it.plugin.name, plugins::outcome(it)));
            let coverage = plugins::coverage(it).into_iter().filter(|_| shows_coverage);
            for line in plugins::clues(self.run, it).into_iter().chain(coverage) {
                self.line(6, PLAIN, &line);
            }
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
        for remark in words::remarks(activity) {
            self.line(6, PLAIN, &remark);
        }
        if let Some(coverage) = &activity.scan {
            let verdict = scan_words::verdict(self.run, context, coverage);
            self.line(6, PLAIN, &format!("scan: {verdict}"));
            self.list(
                scan_words::gaps(self.run, coverage),
                MOST_DETAILS,
                (8, "place"),
                |page, gap| {
                    page.line(8, PLAIN, &gap);
                },
            );
        }
        for line in activity.timing.iter().flat_map(words::timing) {
            self.line(6, PLAIN, &line);
        }
    }

    fn verdict(&mut self, sites: &[Site<'_>]) {
        let look = match self.run.outcome() {
            Outcome::Passed => GOOD,
            Outcome::Violations | Outcome::PluginFailed(_) => BAD,
            _ if self.run.has_violations() => BAD,
            _ => DOUBTFUL,
        };
        self.line(0, look, &format!("rtsan-run: {}", words::verdict(self.run, sites)));
        if let Some(hint) = words::hint(self.run, sites) {
            self.line(0, PLAIN, &hint);
        }
    }
}

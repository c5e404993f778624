//! What we add to LLVM's report, between the stack and `SUMMARY`.

use annotate_snippets::{AnnotationKind, Group, Level, Snippet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{NEWER_SOURCE, Sources, Style, advice, is_newer_than_code};
use crate::blame::Blame;
use crate::finding::{Finding, Frame, Source};
use crate::text::printable;

const LABEL: anstyle::Style = anstyle::Style::new().bold();

/// Scripts count reports by these phrases, so a source line or a name must not pass for one. Each
/// stand-in is as long as its phrase.
const COUNTED_PHRASES: [(&str, &str); 3] = [
    ("function `", "function '"),
    ("system call `", "system call '"),
    (": RealtimeSanitizer", "; RealtimeSanitizer"),
];

#[derive(Default)]
pub(super) struct Notes {
    sources: Sources,
    /// With and without colour. Many stacks share a call site.
    snippets: FxHashMap<(Source, bool), String>,
    /// The advice that has been given, if none is to be repeated.
    pub(super) given: Option<FxHashSet<String>>,
}

impl Notes {
    pub(super) fn render(&mut self, finding: &Finding, style: &Style) -> String {
        let mut text = String::new();
        let Blame { frame: site, third_party } = finding.blame();
        let source = site.and_then(|frame| frame.source.as_ref());
        if let Some(source) = source.filter(|_| style.symbolize) {
            let draw = || snippet(&mut self.sources, source, style.color).unwrap_or_default();
            text += self.snippets.entry((source.clone(), style.color)).or_insert_with(draw);
        }
        let may_be_wrong = !text.is_empty() && site.is_some_and(|site| is_newer_than_code(site));
        let mut note = |label: &str, note: &str| {
            text.extend(["    ", &style.paint(LABEL, label), " ", &printable(note), "\n"]);
        };
        if may_be_wrong {
            note("Source: ", NEWER_SOURCE);
        }
        if finding.system_call.is_some() {
            note("Call:   ", &finding.call());
        }
        if let Some(circumstance) = finding.circumstance {
            note("Cause:  ", circumstance.note());
        }
        if let Some(owner) = third_party {
            note(
                "Owner:  ",
                &format!("{owner}; none of your code is between the context and the call"),
            );
        }
        if let Some(doubt) = site.and_then(|site| missing_callback(site)) {
            note("Caller: ", doubt);
        }
        if let Some(test) = &finding.test {
            note("Test:   ", test);
        }
        if let Some(context) = &finding.context {
            let file = context.file.as_deref().map(|file| format!(", {}", style.path(file)));
            let file = file.unwrap_or_default();
            note("Context:", &format!("{} ({}{file})", context.name, context.api));
        }
        note("Thread: ", &format!("{} \"{}\"", finding.thread_id, finding.thread_name));
        let mut told = Vec::new();
        for module in finding.stack.iter().filter_map(|frame| frame.module.as_ref()) {
            if let Some(problem) = module.problem.as_ref().filter(|_| !told.contains(&module)) {
                let build_id = module.build_id.as_deref().unwrap_or("none");
                let path = style.path(&module.path);
                note("Symbols:", &format!("{path} (build id {build_id}): {problem}"));
                told.push(module);
            }
        }
        let mut is_new =
            |advice: &str| self.given.as_mut().is_none_or(|it| it.insert(advice.into()));
        let blamed =
            finding.user_frame().filter(|frame| frame.source.is_none() && !frame.is_system());
        if let Some(module) = blamed.and_then(|frame| frame.module.as_ref())
            && style.symbolize
            && !told.contains(&module)
        {
            let name = module.file_name();
            let hint =
                format!("for source lines, build {name} with -g or install its debug package");
            if is_new(&hint) {
                note("Symbols:", &hint);
            }
        }
        if is_new(advice(finding)) {
            note("Advice: ", advice(finding));
        }
        without_counted_phrases(text) + "\n"
    }
}

/// What to say of a call site in other people's code that counts as the user's all the same.
pub fn missing_callback(site: &Frame) -> Option<&'static str> {
    (site.indirect && site.third_party().is_some()).then_some(
        "this calls through a pointer, probably to a function of yours that ends in a tail call; \
         build with -fno-optimize-sibling-calls to see it",
    )
}

/// `text`, changed so that no part of it passes for a report.
pub fn without_counted_phrases(mut text: String) -> String {
    for (phrase, stand_in) in COUNTED_PHRASES {
        if text.contains(phrase) {
            text = text.replace(phrase, stand_in);
        }
    }
    text
}

fn snippet(sources: &mut Sources, source: &Source, color: bool) -> Option<String> {
    let excerpt = sources.excerpt(source, 0)?;
    let line = excerpt.lines.first().filter(|line| line.get(excerpt.span.clone()).is_some())?;
    let snippet = Snippet::source(line.as_str())
        .line_start(excerpt.first_line as usize)
        .annotation(AnnotationKind::Primary.span(excerpt.span.clone()));
    let renderer = match color {
        true => annotate_snippets::Renderer::styled(),
        false => annotate_snippets::Renderer::plain(),
    };
    let drawn = renderer.render(&[Group::with_level(Level::ERROR).element(snippet)]);
    Some(drawn.lines().flat_map(|line| ["    ", line, "\n"]).collect())
}

//! Rules that silence known violations.

mod call_site;
mod index;
mod line;
mod rule;
#[cfg(test)]
mod tests;

use self::index::Index;
use self::line::Lines;
pub use self::line::LookAlikes;
pub use self::rule::{Error, Fault, MAX_FILE_BYTES, Rule, Target, load, parse};
use crate::finding::Finding;
use crate::options::Options;
use crate::symbolize::demangle;

/// What stands for the file of the rules that a program carries.
pub const DEFAULT_SUPPRESSIONS: &str = "__rtsan_default_suppressions";

#[derive(Debug, Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
    functions: Index,
    stacks: Index,
    modules: Index,
    sites: Index,
    third_party: Index,
    lines: Lines,
}

impl Suppressions {
    pub fn new(rules: Vec<Rule>) -> Self {
        let index = |target| {
            let rules = rules.iter().enumerate().filter(move |(_, rule)| rule.target == target);
            Index::new(rules.map(|(number, rule)| (number, &rule.pattern)))
        };
        Self {
            functions: index(Target::FunctionNameMatches),
            stacks: index(Target::CallStackContains),
            modules: index(Target::ModuleMatches),
            sites: index(Target::CallSiteMatches),
            third_party: index(Target::ThirdPartyMatches),
            lines: Lines::new(&rules),
            rules,
        }
    }

    /// The rules in the files that `options` name, then the program's own.
    pub fn of_process(options: &Options, default_suppressions: &[u8]) -> Result<Self, Error> {
        let mut rules = Vec::new();
        for path in &options.suppressions {
            rules.append(&mut load(path)?);
        }
        if !default_suppressions.is_empty() {
            rules.append(&mut parse(default_suppressions, DEFAULT_SUPPRESSIONS)?);
        }
        Ok(Self::new(rules))
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether findings must be symbolized to be matched, even if reports show no names.
    pub fn needs_symbols(&self) -> bool {
        // Names tell where the context starts, which bounds a rule for a module.
        let indexes = [&self.stacks, &self.modules, &self.sites, &self.third_party];
        !(indexes.iter().all(|index| index.is_empty()) && self.lines.is_empty())
    }

    /// A rule that silences `finding`.
    pub fn matching(&self, finding: &Finding) -> Option<&Rule> {
        self.numbers(finding).next().map(|number| &self.rules[number])
    }

    /// Every rule that silences `finding`, in order.
    pub fn all_matching(&self, finding: &Finding) -> Vec<&Rule> {
        let mut numbers: Vec<usize> = self.numbers(finding).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().map(|number| &self.rules[number]).collect()
    }

    /// Whether every call of the function `name` is silenced. Allocates only for a mangled name or a
    /// template.
    pub fn matches_function(&self, name: &str) -> bool {
        !self.functions.is_empty() && self.by_function(&demangle(name)).next().is_some()
    }

    fn numbers<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = usize> {
        let names = finding.stack.iter().filter_map(|frame| frame.function.as_deref());
        // What calls a context is not to blame for it, and libc is under every stack.
        let frames = if self.modules.is_empty() { &[] } else { finding.frames_in_context() };
        let modules = frames.iter().filter_map(|frame| frame.module.as_deref());
        let paths = modules.flat_map(|module| [&module.path, module.file_name()]);
        let by_module = paths.flat_map(|path| {
            self.modules.candidates(path).filter(|&n| self.rules[n].pattern.matches_text(path))
        });
        let is_third_party = !self.third_party.is_empty() && finding.blame().third_party.is_some();
        let indexes = [(&self.sites, !self.sites.is_empty()), (&self.third_party, is_third_party)];
        let indexes = indexes.into_iter().filter(|&(_, applies)| applies);
        let by_site = indexes.flat_map(|(index, _)| {
            call_site::names(finding).into_iter().flat_map(|site| {
                let matches = |&number: &usize| self.rules[number].pattern.matches_text(&site);
                Vec::from_iter(index.candidates(&site).filter(matches))
            })
        });
        let system_call = finding.system_call.iter();
        self.by_function(&finding.function)
            .chain(system_call.flat_map(|name| self.by_name(&self.functions, name)))
            .chain(names.flat_map(|name| self.by_name(&self.stacks, name)))
            .chain(by_module)
            .chain(by_site)
            .chain(self.lines.matching(finding).iter().copied())
    }

    fn by_function<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> {
        let names = [name].into_iter().chain(underlying_calls(name).iter().copied());
        names.flat_map(|name| self.by_name(&self.functions, name))
    }

    fn by_name<'a>(&'a self, index: &'a Index, name: &'a str) -> impl Iterator<Item = usize> {
        index.candidates(name).filter(|&number| self.rules[number].pattern.matches(name))
    }
}

/// What a replaced C++ operator would have been reported as with the standard library's, so that
/// one rule serves with any allocator.
fn underlying_calls(name: &str) -> &'static [&'static str] {
    match name.strip_prefix("operator ") {
        Some(rest) if rest.starts_with("new") && rest.contains("align_val_t") => {
            &["malloc", "aligned_alloc"]
        }
        Some(rest) if rest.starts_with("new") => &["malloc"],
        Some(rest) if rest.starts_with("delete") => &["free"],
        _ => &[],
    }
}

//! A suppression file that silences a run's findings, so that a later run fails only on new ones.

use std::collections::BTreeSet;
use std::io::{self, Write};

use rtsan_core::report::printable;
use rtsan_core::suppressions::{DEFAULT_SUPPRESSIONS, LookAlikes, Rule};

use crate::run::Run;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    // The rules in force stay, since this file may replace theirs.
    let kept = run.rules.iter().filter(|(_, rule)| !rule.origin.starts_with(DEFAULT_SUPPRESSIONS));
    let (used, unused): (Vec<_>, Vec<_>) = kept.partition(|(_, rule)| rule.count > 0);
    // Sorted and without counts or line numbers, so that a diff shows only what changed.
    let mut needed = BTreeSet::from_iter(used.into_iter().map(|(text, _)| text.clone()));
    let mut look_alikes = LookAlikes::besides(needed.iter());
    for (finding, _) in run.failing() {
        let text = finding.call_site().and_then(|site| run.line_at(site.source.as_ref()?));
        let rule = text.and_then(|text| look_alikes.rule(finding, text));
        needed.insert(rule.unwrap_or_else(|| Rule::for_function(finding)).to_string());
    }
    let unused = unused.into_iter().map(|(text, _)| text).filter(|&text| !needed.contains(text));
    let unused = BTreeSet::from_iter(unused);

    writeln!(
        out,
        "# Known violations, for rtsan-run --suppressions. Delete each rule once it is fixed."
    )?;
    for rule in &needed {
        writeln!(out, "{}", printable(rule))?;
    }
    if !unused.is_empty() {
        writeln!(out, "\n# These matched nothing in the run that wrote this file.")?;
    }
    unused.into_iter().try_for_each(|rule| writeln!(out, "{}", printable(rule)))
}

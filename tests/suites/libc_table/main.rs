//! `interceptors/libc.table`, against the installed glibc and against the runtime built from it.

mod calls;
mod symbols;

use std::collections::BTreeSet;

use symbols::{Libc, table};

#[test]
fn no_symbol_is_listed_twice() {
    let mut seen = BTreeSet::new();
    let repeated = Vec::from_iter(table().iter().map(|s| s.name).filter(|&s| !seen.insert(s)));
    assert_eq!(repeated, [""; 0]);
}

/// Else we would make an absent function look present, or send old callers to a new function.
#[test]
fn an_unversioned_symbol_is_one_function_that_programs_can_find() {
    let libc = Libc::installed();
    let needs_versions = |name| {
        let versions = libc.versions(name);
        !versions.iter().any(|version| version.is_default)
            || versions.iter().any(|version| version.address != versions[0].address)
    };
    let unversioned = table().iter().filter(|symbol| symbol.versions.is_empty());
    let wrong = Vec::from_iter(unversioned.map(|s| s.name).filter(|name| needs_versions(name)));
    assert_eq!(wrong, [""; 0]);
}

/// Else calls of the missing version would go unseen.
#[test]
fn a_versioned_symbol_lists_every_version() {
    let libc = Libc::installed();
    let mut missing = Vec::new();
    for symbol in table().iter().filter(|symbol| !symbol.versions.is_empty()) {
        let listed = Vec::from_iter(symbol.versions.iter().map(|v| libc.own_version(v)));
        for version in libc.versions(symbol.name) {
            if !listed.contains(&version.number.as_str()) {
                missing.push(format!("{}@{}", symbol.name, version.number));
            }
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn a_symbol_that_this_glibc_lacks_is_from_a_later_one() {
    let libc = Libc::installed();
    let unknown = table().iter().filter(|symbol| {
        libc.versions(symbol.name).is_empty()
            && !symbol.versions.iter().all(|version| libc.predates(version))
    });
    assert_eq!(Vec::from_iter(unknown.map(|symbol| symbol.name)), [""; 0]);
}

#[test]
fn a_fortified_or_64_bit_form_of_a_row_is_listed_too() {
    let libc = Libc::installed();
    let listed = BTreeSet::from_iter(table().iter().map(|symbol| symbol.name));
    let forms = table().iter().flat_map(|symbol| {
        ["__{}_chk", "__{}_2", "{}64", "__isoc99_{}", "__isoc23_{}"]
            .map(|form| form.replace("{}", symbol.name))
    });
    let missing = forms.filter(|form| !libc.versions(form).is_empty() && !listed.contains(&**form));
    assert_eq!(Vec::from_iter(missing), [""; 0]);
}

#[test]
fn what_llvm_reports_we_report_under_the_same_name() {
    let ours = BTreeSet::from_iter(table().iter().filter_map(|symbol| symbol.reported_as));
    let missing = include_str!("../../fixtures/libc-calls/llvm-22.txt").lines();
    // Only the BSDs and macOS have reallocf.
    assert_eq!(Vec::from_iter(missing.filter(|name| !ours.contains(name))), ["reallocf"]);
}

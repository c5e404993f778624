//! Parses `libc.table`, whose header describes the format.

/// One stub: a single version of a single name.
pub struct Symbol<'a> {
    pub name: &'a str,
    /// Such as `GLIBC_2.3.2`.
    pub version: Option<String>,
    pub reported_as: &'a str,
    pub section: &'a str,
    pub words: Vec<&'a str>,
}

/// `first_version` is the oldest that glibc has on the target's processor.
pub fn parse<'a>(text: &'a str, first_version: &str) -> Vec<Symbol<'a>> {
    let mut symbols = Vec::new();
    let mut section = "";
    for line in text.lines().filter_map(|line| line.split('#').next()).map(str::trim) {
        if let Some(name) = line.strip_circumfix('[', ']') {
            section = name;
            continue;
        }
        let (names, words) = line.split_once(" : ").unwrap_or((line, ""));
        let reported_as = names.split([' ', '@']).next().unwrap_or_default();
        for name in names.split_whitespace() {
            let (name, versions) = match name.split_once('@') {
                Some((name, list)) => (name, versions_on_target(list, first_version)),
                None => (name, vec![None]),
            };
            let is_excepted = words.split(' ').any(|it| it.strip_prefix("except=") == Some(name));
            let newest = versions.last().cloned();
            symbols.extend(versions.into_iter().map(|version| {
                let is_thin = !is_excepted && newest.as_ref() == Some(&version);
                let words =
                    words.split_whitespace().filter(|&it| is_thin || it != "direct").collect();
                Symbol { name, version, reported_as, section, words }
            }));
        }
    }
    symbols
}

fn versions_on_target(list: &str, first: &str) -> Vec<Option<String>> {
    let numbers = |version: &str| -> Vec<u32> {
        version.split('.').map(|part| part.parse().expect("a version in libc.table")).collect()
    };
    let raise = |version| if numbers(version) < numbers(first) { first } else { version };
    let mut versions: Vec<_> =
        list.split(',').map(|v| Some(format!("GLIBC_{}", raise(v)))).collect();
    versions.sort();
    versions.dedup();
    versions
}

//! The symbols that the table lists, and those that glibc has.

use std::collections::HashMap;
use std::sync::LazyLock;

use rtsan_tests::{Compiler, Run};

pub struct Symbol {
    pub name: &'static str,
    pub versions: Vec<&'static str>,
    pub reported_as: Option<&'static str>,
}

pub fn table() -> &'static [Symbol] {
    static TABLE: LazyLock<Vec<Symbol>> = LazyLock::new(|| {
        let (mut symbols, mut reported) = (Vec::new(), false);
        for line in include_str!("../../../interceptors/libc.table").lines() {
            if line.starts_with('[') {
                reported = !matches!(line, "[harmless]" | "[watched]");
                continue;
            }
            let mut row = None;
            for word in line.split([':', '#']).next().unwrap().split_whitespace() {
                let mut parts = word.split(['@', ',']);
                let name = parts.next().unwrap();
                let reported_as = reported.then_some(*row.get_or_insert(name));
                symbols.push(Symbol { name, versions: parts.collect(), reported_as });
            }
        }
        symbols
    });
    &TABLE
}

pub struct Version {
    pub number: String,
    pub is_default: bool,
    pub address: String,
}

pub struct Libc {
    symbols: HashMap<String, Vec<Version>>,
    oldest: String,
    newest: String,
}

impl Libc {
    pub fn installed() -> &'static Self {
        static INSTALLED: LazyLock<Libc> = LazyLock::new(Libc::read);
        &INSTALLED
    }

    fn read() -> Self {
        let path = Compiler::Gcc.command(false).arg("-print-file-name=libc.so.6").finish().stdout;
        let listing = Run::tool("nm").args(["-D", "--defined-only", path.trim()]).finish();
        let mut symbols = HashMap::<_, Vec<_>>::new();
        for line in listing.assert_status(0).stdout.lines() {
            let [address, _kind, symbol] = Vec::from_iter(line.split(' '))[..] else { continue };
            let Some((name, number)) = symbol.split_once("@GLIBC_2") else { continue };
            symbols.entry(name.trim_end_matches('@').to_owned()).or_default().push(Version {
                number: format!("2{number}"),
                is_default: name.ends_with('@'),
                address: address.to_owned(),
            });
        }
        let numbers = || symbols.values().flatten().map(|version| &version.number);
        let oldest = numbers().min_by_key(|number| order(number)).unwrap().clone();
        let newest = numbers().max_by_key(|number| order(number)).unwrap().clone();
        Self { symbols, oldest, newest }
    }

    pub fn versions(&self, name: &str) -> &[Version] {
        self.symbols.get(name).map_or(&[], Vec::as_slice)
    }

    /// What a version in the table stands for on this processor.
    pub fn own_version<'a>(&'a self, number: &'a str) -> &'a str {
        if order(number) < order(&self.oldest) { &self.oldest } else { number }
    }

    pub fn predates(&self, number: &str) -> bool {
        order(&self.newest) < order(number)
    }
}

fn order(number: &str) -> Vec<u32> {
    number.split('.').map(|part| part.parse().unwrap()).collect()
}

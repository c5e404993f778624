//! Indirect calls, whose targets follow from the program's memory.

use crate::support::{Process, Toolchain, summary};

/// The function, what it reaches, and how many indirect calls are followed on the way.
const EXPECTED: &[(&str, &str, usize)] = &[
    ("every_object", "malloc", 1),
    ("call_that_never_runs", "usleep", 1),
    ("clean_object", "", 1),
    ("missing_object", "IndirectCall", 0),
    ("copied_pointer", "fflush", 1),
    ("throws", "", 0),
];

pub const FLAGS: &str = "-no-pie -fno-pie -fno-devirtualize-speculatively -lstdc++";

fn check(toolchain: &'static str) {
    let flags = if toolchain.contains("clang") { "-no-pie -fno-pie -fuse-ld=lld" } else { FLAGS };
    let objects = Toolchain(toolchain).build("objects.cpp", flags);
    let process = Process::new(&[&objects]);
    for &(name, reaches, followed) in EXPECTED {
        let reach = process.scan(name);
        assert_eq!((name, summary(&reach).as_str(), reach.followed), (name, reaches, followed));
    }
}

#[test]
fn gcc() {
    check("x86_64-linux-gnu-g++ -O0");
    check("x86_64-linux-gnu-g++ -O2");
}

#[test]
fn clang() {
    check("clang++-22 --target=x86_64-linux-gnu -O2");
    check("clang++-22 --target=aarch64-linux-gnu -O2");
}

#[test]
fn aarch64_gcc() {
    check("aarch64-linux-gnu-g++ -O0");
    check("aarch64-linux-gnu-g++ -O2");
}

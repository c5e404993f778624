//! What follows from the code alone.

use rtsan_core::kind::Kind;
use rtsan_core::record::Wait;
use rtsan_scan::Start;

use crate::support::{Process, Toolchain, summary};

const EXPECTED: &[(&str, &str)] = &[
    ("clean", ""),
    ("rare_branch", "malloc"),
    ("tail_call", "usleep"),
    ("jump_table", "rand"),
    ("unchecked_table", "puts rand"),
    ("two_tables", "rand"),
    ("cold_part", "puts"),
    ("table_of_functions", "usleep"),
    ("other_library", "fflush"),
    ("unknown_pointer", "IndirectCall"),
    ("fatal_paths", ""),
    ("system_calls", "futex sched_yield"),
    ("own_name", ""),
    ("calls_marked", "marked"),
    ("disabled", "usleep"),
    ("disabled_by_guard", "usleep"),
    ("undecodable", "Undecodable"),
];

fn check(toolchain: &'static str) {
    let build = |source| Toolchain(toolchain).build(source, "-shared -fPIC");
    let (paths, library) = (build("paths.c"), build("library.c"));
    let [libc, libm] = ["libc.so.6", "libm.so.6"].map(|name| Toolchain(toolchain).library(name));
    let process = Process::new(&[&paths, &library, &libc, &libm]);
    let found =
        Vec::from_iter(EXPECTED.iter().map(|&(name, _)| (name, summary(&process.scan(name)))));
    let wrong =
        Vec::from_iter(found.iter().zip(EXPECTED).filter(|(found, right)| found.1 != right.1));
    assert!(wrong.is_empty(), "{wrong:?}");

    assert_eq!(process.scan("fatal_paths").fatal, 2);
    assert_eq!(process.scan("clean").fatal, 0);
    let kinds = process.scan("system_calls").chains(|call| call.function == "futex", |_| true);
    assert_eq!(Vec::from_iter(kinds.iter().map(|chain| chain.call.kind)), [Kind::Wake, Kind::Lock]);

    // With the allocator's caller as the user's code, the chain is the shorter of the two.
    let reach = process.scan("rare_branch");
    let lengths = |is_own| {
        Vec::from_iter(
            reach.chains(|_| true, |_| is_own).iter().map(|it| (it.steps.len(), it.blamed)),
        )
    };
    assert_eq!(lengths(true), [(2, 0)]);
    assert_eq!(lengths(false), [(2, 1), (3, 2)]);

    let wait = process.scan("cycle").chains(|call| call.function == "pthread_cond_wait", |_| true);
    let wait = wait[0].steps[0].site;
    assert_eq!(
        summary(&process.scan_from(&Start::Cycle(vec![wait], Wait::WithLock), wait + 1)),
        "malloc"
    );
}

macro_rules! toolchains {
    ($($name:ident: $toolchain:literal,)*) => {$(
        #[test]
        fn $name() {
            check($toolchain);
        }
    )*};
}

toolchains! {
    gcc_unoptimized: "x86_64-linux-gnu-gcc -O0",
    gcc_stripped: "x86_64-linux-gnu-gcc -O2 -s",
    gcc_hardened: "x86_64-linux-gnu-gcc -O2 -fcf-protection -fno-plt -Wl,-z,now,-z,ibtplt",
    gcc_small: "x86_64-linux-gnu-gcc -Os -s -Wl,-z,pack-relative-relocs",
    clang_unoptimized: "clang-22 --target=x86_64-linux-gnu -O0",
    clang_stripped: "clang-22 --target=x86_64-linux-gnu -O3 -s -fuse-ld=lld",
    aarch64_gcc_unoptimized: "aarch64-linux-gnu-gcc -O0",
    aarch64_gcc_stripped: "aarch64-linux-gnu-gcc -O2 -s",
    aarch64_gcc_with_sve: "aarch64-linux-gnu-gcc -O3 -march=armv8.5-a+sve -mbranch-protection=standard",
    aarch64_clang_stripped: "clang-22 --target=aarch64-linux-gnu -O2 -s -fuse-ld=lld",
}

//! The stacks in reports are those that libgcc's unwinder finds from the same place.

use rtsan_tests::{Compiler, Run, Scratch, fixture};

fn address(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).expect("an address")
}

/// The addresses of a report's frames, from the caller of the function that violates.
fn callers(report: &str) -> Vec<u64> {
    let frames = report.lines().filter(|line| line.trim_start().starts_with('#'));
    frames.skip(2).filter_map(|line| line.split_whitespace().nth(1)).map(address).collect()
}

fn assert_same_stacks(compiler: Compiler, flags: &str) {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("unwinding/stacks.cpp"));
    let program = source.with(compiler).flags(flags.split(' ')).executable("stacks");
    let options = "halt_on_error=false symbolize=false suppress_equal_stacks=false";
    let outcome = Run::plain(program).options(options).finish();
    let ours = Vec::from_iter(outcome.stderr.split("ERROR: ").skip(1).map(callers));
    outcome.assert_status(0);
    outcome.assert(ours.len() > 50 && ours.len() == outcome.stdout.lines().count(), "every stack");
    for (ours, line) in ours.iter().zip(outcome.stdout.lines()) {
        let theirs = Vec::from_iter(line.split_whitespace().map(address));
        // We show an address inside the call, where libgcc gives the one after it.
        let same = |(ours, theirs): (&u64, &u64)| ours == theirs || ours + 1 == *theirs;
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(same),
            "{compiler:?} {flags}\n  ours: {ours:x?}\nlibgcc: {theirs:x?}"
        );
    }
}

#[test]
fn optimized_code() {
    for compiler in Compiler::ALL {
        assert_same_stacks(compiler, "-O2");
    }
}

#[test]
#[ignore = "slow: ten builds"]
fn other_ways_to_build() {
    let ways = [
        "-O0",
        "-Os -fno-pie -no-pie",
        "-O1 -fstack-clash-protection -fno-plt",
        "-O2 -fno-omit-frame-pointer -fuse-ld=gold",
        "-O3 -march=native",
    ];
    for compiler in Compiler::ALL {
        ways.iter().for_each(|flags| assert_same_stacks(compiler, flags));
    }
}

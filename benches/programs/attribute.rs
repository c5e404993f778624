//! `rtsan-bench-attribute empty|enter-exit` prints the nanoseconds for one call of a function,
//! bare or marked. It measures and proves itself as `bench.h` does.

use std::arch::asm;
use std::time::{Duration, Instant};
use std::{env, thread};

const BATCH: u32 = 2_000_000;

#[inline(always)]
fn keep() {
    // SAFETY: there is no instruction.
    unsafe { asm!("", options(nostack, preserves_flags)) };
}

#[inline(never)]
fn empty() {
    keep();
}

#[inline(never)]
#[rtsan::nonblocking]
fn enter_exit() {
    keep();
}

#[rtsan::nonblocking]
fn prove() {
    thread::sleep(Duration::from_nanos(1));
}

fn steady(operation: impl Fn()) -> f64 {
    let batch = |_| {
        let start = Instant::now();
        (0..BATCH).for_each(|_| operation());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(BATCH)
    };
    Vec::from_iter((0..6).map(batch)).into_iter().skip(1).fold(f64::INFINITY, f64::min)
}

fn main() {
    let each = match env::args().nth(1).as_deref() {
        Some("empty") => steady(empty),
        Some("enter-exit") => steady(enter_exit),
        other => panic!("unknown workload: {other:?}"),
    };
    println!("{each}");
    prove();
}

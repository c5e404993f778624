use std::hint::black_box;
use std::ops::ControlFlow::Continue;

use super::*;
use crate::sys::untrapped;

struct NoCallers;

impl Callers for NoCallers {
    fn caller_at(&self, _: usize) -> Option<Frame> {
        None
    }
}

/// The frames of a walk that reads unwind data, and how many a walk by the cache finds.
fn addresses(start: Start) -> (Vec<usize>, usize) {
    // SAFETY: all zeros is its first state.
    let (memory, mut found) = (unsafe { std::mem::zeroed() }, Vec::new());
    let mut cached_depth = 0;
    untrapped(|untrapped| {
        let unwinder = Unwinder { untrapped, memory: &memory, callers: &NoCallers };
        untrapped.privately(|private| {
            unwinder.trace(private, start, &mut |step| {
                found.push(step.frame.pc);
                Continue(())
            });
        });
        cached_depth = unwinder.depth(start);
    });
    (found, cached_depth)
}

/// Goes down through frames of three shapes, which the bits of `path` pick.
#[inline(never)]
fn descend(path: u64, depth: u32) {
    #[repr(align(256))]
    struct Aligned([u8; 256]);
    #[inline(never)]
    fn with<T>(local: T, path: u64, depth: u32) {
        descend(path, depth);
        black_box(&local);
    }
    match (depth, path % 3) {
        (0, _) => compare_with_libgcc(),
        (_, 0) => with(1_u8, path / 3, depth - 1),
        (_, 1) => with(black_box([0_u8; 9000]), path / 3, depth - 1),
        _ => with(black_box(Aligned(black_box(Aligned([0; 256])).0)), path / 3, depth - 1),
    }
    black_box(());
}

#[inline(never)]
fn compare_with_libgcc() {
    let ((ours, cached_depth), mut theirs) =
        (addresses(Start::caller(arch::current_frame())), Vec::new());
    backtrace::trace(|frame| {
        theirs.push(frame.ip().addr());
        true
    });
    assert_eq!(cached_depth, ours.len());
    theirs.retain(|&pc| pc != 0);
    assert!(ours.len() > 12 && theirs.ends_with(&ours[1..]), "{ours:x?} {theirs:x?}");
}

#[test]
fn the_rules_lead_through_the_same_frames_as_libgcc() {
    (0..50).for_each(|seed| descend(fastrand::Rng::with_seed(seed).u64(..), 12));
}

#[test]
fn a_walk_over_any_registers_ends_without_a_crash() {
    let here = arch::current_frame();
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut near = |value: usize| match random.u8(..4) {
            0 => random.usize(..),
            _ => value.wrapping_add_signed(random.isize(-4096..4096) * 8),
        };
        let frame = Frame { pc: near(here.pc), sp: near(here.sp), fp: near(here.sp) };
        assert_eq!(addresses(Start::caller(frame)).0.first(), Some(&frame.pc), "seed {seed}");
    }
}

#[test]
fn a_remembered_result_is_what_a_walk_would_give() {
    #[inline(never)]
    fn turn<const BYTES: usize>(path: u64, depth: u32, at_the_end: &mut dyn FnMut(Start)) {
        let local = black_box([0_u8; BYTES]);
        match (depth, path % 3) {
            (0, _) => at_the_end(Start::caller(arch::current_frame())),
            (_, 0) => turn::<8>(path / 3, depth - 1, at_the_end),
            (_, 1) => turn::<9>(path / 3, depth - 1, at_the_end),
            _ => turn::<200>(path / 3, depth - 1, at_the_end),
        }
        black_box(&local);
    }
    // SAFETY: all zeros is its first state.
    let memory: Memory = unsafe { std::mem::zeroed() };
    let (mut random, walks) = (fastrand::Rng::with_seed(1), std::cell::Cell::new(0));
    let mut compare = |start| {
        untrapped(|untrapped| {
            let unwinder = Unwinder { untrapped, memory: &memory, callers: &NoCallers };
            let walk = |question| {
                let hash = unwinder.fold(start, question, |hash, step| {
                    *hash = rtsan_core::hash::mix(*hash, step.address as u64);
                    Continue(())
                });
                std::num::NonZeroUsize::new(hash as usize)
            };
            for question in [1, 2] {
                let walked = walk(question);
                match unwinder.recall(&start, question) {
                    None => {
                        walks.update(|walks| walks + 1);
                        unwinder.remember(&start, question, walked.unwrap());
                    }
                    recalled => assert_eq!(recalled, walked),
                }
            }
        });
    };
    for _ in 0..2000 {
        let path = random.u64(..81);
        (0..black_box(3)).for_each(|_| turn::<8>(path, 4, &mut compare));
    }
    assert!((2 * 81..=2 * 2000).contains(&walks.get()), "{} walks", walks.get());
}

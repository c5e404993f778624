use rustix::mm::MprotectFlags;

use super::*;
use crate::sys::{arena, untrapped};

const PAGE: usize = 4096;
const RETURN: u8 = 0xc3;

/// Instructions that change `eax`, or that depend on where they are.
const PIECES: [&[u8]; 9] = [
    &[0x90],                                     // nop
    &[0xff, 0xc0],                               // inc eax
    &[0x01, 0xf8],                               // add eax, edi
    &[0x05, 1, 2, 3, 0],                         // add eax, 0x30201
    &[0x03, 0x05, 0, 4, 0, 0],                   // add eax, [rip + 1024]
    &[0x48, 0x8d, 0x0d, 9, 0, 0, 0, 0x01, 0xc8], // lea rcx, [rip + 9]; add eax, ecx
    &[0x85, 0xff, 0x74, 0x02, 0xff, 0xc0],       // test edi, edi; jz over; inc eax
    &[0xeb, 0x02, 0xff, 0xc0],                   // jmp over; inc eax
    &[0xff, 0xc0, 0xff, 0xcf, 0x7f, 0xfa],       // again: inc eax; dec edi; jg again
];

#[test]
fn a_function_does_the_same_through_its_trampoline() {
    let pages = untrapped(|it| arena::map(it, 2 * PAGE)).unwrap();
    let all = MprotectFlags::READ | MprotectFlags::WRITE | MprotectFlags::EXEC;
    // SAFETY: the pages are this test's own.
    let memory = unsafe {
        rustix::mm::mprotect(pages as *mut _, 2 * PAGE, all).unwrap();
        std::slice::from_raw_parts_mut(pages as *mut u8, 2 * PAGE)
    };
    let results = |address: usize| {
        // SAFETY: the code there takes a number, touches only scratch registers and returns.
        let function = unsafe { std::mem::transmute::<usize, extern "C" fn(i32) -> i32>(address) };
        [0, 1, 5].map(|argument| function(argument))
    };
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut code = vec![0x31, 0xc0]; // xor eax, eax
        for _ in 0..random.usize(2..6) {
            code.extend(PIECES[random.usize(..PIECES.len())]);
        }
        code.push(RETURN);
        random.fill(&mut memory[..PAGE]);
        memory[..code.len()].copy_from_slice(&code);
        let expected = results(pages);

        let mut plan = plan(&memory[..PAGE], code.len(), pages + PAGE).unwrap();
        plan.code[..8].copy_from_slice(&plan.original.to_ne_bytes());
        memory[PAGE..][..plan.code.len()].copy_from_slice(&plan.code);
        memory[..plan.entry.len()].copy_from_slice(&plan.entry);
        assert_eq!(results(pages), expected, "seed {seed}: {code:02x?}");
    }
}

#[test]
fn what_cannot_be_moved_is_refused() {
    let refusal = |code: &[u8], size| plan(code, size, code.as_ptr().addr() + PAGE).err();
    assert_eq!(
        refusal(&[0xcc, 0x90, 0x90, 0x90, 0x90, RETURN], 6),
        Some("it starts with a breakpoint")
    );
    let too_short = Some("it is shorter than the five bytes of a jump");
    assert_eq!(refusal(&[RETURN, 0x31, 0xc0, 0x31, 0xc0, RETURN], 1), too_short);
}

#[test]
fn an_epilogue_is_told_from_more_work() {
    assert!(only_returns(&[0x90, 0xc9, RETURN]));
    assert!(only_returns(&[0xeb, 0x01, 0xcc, 0x48, 0x83, 0xc4, 0x10, 0x5d, RETURN]));
    assert!(!only_returns(&[0xe8, 0, 0, 0, 0, RETURN]));
    assert!(!only_returns(&[0xeb, 0xfe]));
}

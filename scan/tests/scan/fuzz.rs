//! Damaged and hostile files. With `RTSAN_FUZZ_SECONDS` set, each test goes on for that long.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;
use object::{Object, ObjectSection};
use rtsan_core::record::Wait;
use rtsan_scan::{Obstacle, Start};

use crate::pointers;
use crate::support::{Process, Toolchain, summary};

fn for_each_seed(cases: u64, property: impl Fn(&mut Rng)) {
    let seconds = std::env::var("RTSAN_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    for seed in (0..).take_while(|&seed| seed < cases || Instant::now() < end) {
        let outcome = catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "failed with seed {seed}");
    }
}

/// Damages the headers or one section: a few bytes, many, or all by copies of its own.
fn damaged(random: &mut Rng, file: &[u8]) -> Vec<u8> {
    let elf = object::File::parse(file).unwrap();
    let range = |section: object::Section<'_, '_>| section.file_range().filter(|it| it.1 > 8);
    let text = elf.section_by_name(".text").and_then(range).unwrap();
    let mut places = Vec::from_iter(elf.sections().filter_map(range));
    places.extend([(0, 600), (file.len() as u64 - 1500, 1500)].into_iter().chain([text; 20]));
    let (start, length) = random.choice(places).unwrap();
    let mut file = file.to_vec();
    let part = &mut file[start as usize..][..length as usize];
    for _ in 0..random.choice([2, 20, part.len() / 8, part.len()]).unwrap() {
        let [from, to] = [(); 2].map(|()| random.usize(..part.len() - 4) & !3);
        match random.u8(..3) {
            0 => part.copy_within(from..from + 4, to),
            1 => part[to + random.usize(..4)] = random.choice([0, 0xff, 0x80]).unwrap(),
            _ => random.fill(&mut part[to..to + 4]),
        }
    }
    file
}

fn survives_damage(file: &[u8], functions: &[&str]) {
    for_each_seed(250, |random| {
        let damaged = damaged(random, file);
        let process = Process::new(&[file]).with_damage(&damaged);
        let entry = process.address(random.choice(functions).unwrap());
        let site = entry + random.u64(..64);
        for start in [
            Start::Function(entry),
            Start::Scope(vec![site; 3]),
            Start::Cycle(vec![site; 3], Wait::Plain),
        ] {
            let chains = process.scan_from(&start, entry).chains(|_| true, |site| site % 2 == 0);
            assert!(chains.iter().all(|chain| chain.blamed < chain.steps.len()));
        }
    });
}

#[test]
fn damaged_c_is_scanned_without_a_panic() {
    for compiler in ["x86_64-linux-gnu-gcc -O2", "aarch64-linux-gnu-gcc -O2"] {
        let file = Toolchain(compiler).build("paths.c", "-shared -fPIC");
        survives_damage(
            &file,
            &["clean", "unchecked_table", "table_of_functions", "disabled", "cycle"],
        );
    }
}

#[test]
fn damaged_objects_are_evaluated_without_a_panic() {
    for compiler in ["x86_64-linux-gnu-g++ -O1", "aarch64-linux-gnu-g++ -O1"] {
        let file = Toolchain(compiler).build("objects.cpp", pointers::FLAGS);
        survives_damage(&file, &["every_object", "copied_pointer", "missing_object"]);
    }
}

#[test]
fn a_file_that_is_cut_short_is_a_gap_that_names_the_cause() {
    let file = Toolchain("x86_64-linux-gnu-gcc -O2").build("paths.c", "-shared -fPIC");
    let reach = Process::new(&[&file]).with_damage(&file[..file.len() / 2]).scan("clean");
    let cause = Obstacle::Unreadable(0, "it is not a whole 64-bit ELF file".into());
    assert_eq!(Vec::from_iter(reach.gaps.into_iter().map(|gap| gap.1)), [cause]);
}

#[test]
fn code_that_is_made_to_take_forever_is_a_gap() {
    let file = Toolchain("x86_64-linux-gnu-gcc").build("hostile.s", "-shared");
    let process = Process::new(&[&file]);
    assert!(summary(&process.scan("many_blocks")).contains("TooMuchCode"));
    assert_eq!(summary(&process.scan("deep_calls")), "IndirectCall");
}

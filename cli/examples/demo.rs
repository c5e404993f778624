//! What `rtsan-run --demo` checks: a small synthesizer whose audio callback has three common bugs.

// Rust's own start-up would add a dozen frames to each stack.
#![no_main]

use std::f32::consts::TAU;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::thread;
use std::time::Duration;

const SAMPLE_RATE: f32 = 48_000.0;
const BLOCK_FRAMES: usize = 256;
const BLOCKS: usize = 187;

struct Synth {
    /// The phase of each, and its step per sample.
    voices: Vec<(f32, f32)>,
    log: File,
}

impl Synth {
    /// The audio callback. It has 5 ms for each block.
    fn process(&mut self, note: Option<f32>, output: &mut [f32]) {
        if let Some(frequency) = note {
            self.start_voice(frequency);
        }
        self.mix(output);
        if output.iter().any(|sample| sample.abs() > 1.0) {
            let _ = self.log.write_all(b"clipped\n"); // Waits for the disk.
        }
    }

    fn start_voice(&mut self, frequency: f32) {
        self.voices.push((0.0, frequency / SAMPLE_RATE)); // Allocates when the list grows.
    }

    fn mix(&mut self, output: &mut [f32]) {
        let mut sum = vec![0.0; output.len()]; // A new buffer for every block.
        for (phase, step) in &mut self.voices {
            for sample in &mut sum {
                *sample += 0.4 * (*phase * TAU).sin();
                *phase = (*phase + *step).fract();
            }
        }
        output.copy_from_slice(&sum);
    }
}

/// Finds one of the runtime's hooks. Real programs use `rtsan.h` or the `rtsan` crate for this.
fn hook(name: &CStr) -> extern "C" fn() {
    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<extern "C" fn()>;
    }
    // SAFETY: a null handle searches the whole program, and the hooks take and return nothing.
    unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) }.expect("run this under rtsan-run")
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let log = File::create("/dev/null").expect("cannot open the log");
    play(Synth { voices: Vec::new(), log });
    0
}

fn play(mut synth: Synth) {
    let (enter, exit) = (hook(c"__rtsan_realtime_enter"), hook(c"__rtsan_realtime_exit"));
    let mut chord = [220.0, 277.2, 329.6].into_iter();
    let mut output = [0.0; BLOCK_FRAMES];
    for block in 0..BLOCKS {
        let note = if block % 50 == 0 { chord.next() } else { None };
        enter();
        synth.process(note, &mut output);
        exit();
        thread::sleep(Duration::from_millis(1));
    }
}

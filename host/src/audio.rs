//! The audio buffers of a plugin, and the signals that fill them.

use std::ptr::NonNull;

/// The longest block of any activation.
pub const MAX_FRAMES: u32 = 8192;
/// About -12 dBFS.
const NOISE_PEAK: f32 = 0.25;
/// +6 dBFS, as a track that is summed before its fader can be.
const LOUD_PEAK: f32 = 2.0;
const LOUD_PERIOD: usize = 218;
/// A prime, so that the signals repeat with no block size.
const TABLE_FRAMES: usize = 16_381;

/// Memory that a plugin holds pointers to, and so is never borrowed for long. It is aligned for any
/// vector instruction, as hosts' buffers are.
pub struct Buffer<T> {
    memory: NonNull<[Line]>,
    length: usize,
    item: std::marker::PhantomData<T>,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Types for which any bytes are a value.
pub trait Plain: Copy {}
impl Plain for f32 {}
impl Plain for u8 {}

// SAFETY: it owns its memory, which holds plain numbers.
unsafe impl<T: Plain> Send for Buffer<T> {}

impl<T: Plain> Buffer<T> {
    pub fn zeroed(length: usize) -> Self {
        let lines = vec![Line([0; 64]); (length * size_of::<T>()).div_ceil(size_of::<Line>())];
        Self { memory: NonNull::from(Vec::leak(lines)), length, item: std::marker::PhantomData }
    }

    pub fn pointer(&self) -> *mut T {
        self.memory.as_ptr().cast()
    }

    /// Call this only between the plugin's calls.
    pub fn items(&mut self) -> &mut [T] {
        // SAFETY: the memory is ours, has that many items, and is initialized.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.length) }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a vector with no spare capacity.
        drop(unsafe { Box::from_raw(self.memory.as_ptr()) });
    }
}

/// One buffer for each channel of each port.
pub struct Audio {
    channels: Vec<Buffer<f32>>,
    pointers: Vec<*mut f32>,
    inputs: usize,
}

// SAFETY: the pointers are to its own buffers.
unsafe impl Send for Audio {}

impl Audio {
    pub fn new(inputs: usize, outputs: usize, frames: u32) -> Self {
        let channels = (0..inputs + outputs).map(|_| Buffer::zeroed(frames as usize));
        let channels = Vec::from_iter(channels);
        Self { pointers: channels.iter().map(Buffer::pointer).collect(), channels, inputs }
    }

    pub fn inputs(&mut self) -> &mut [*mut f32] {
        &mut self.pointers[..self.inputs]
    }

    pub fn outputs(&mut self) -> &mut [*mut f32] {
        &mut self.pointers[self.inputs..]
    }

    /// Gives each input another part of the signal.
    pub fn fill(&mut self, signals: &Signals, signal: Signal, time: u64, frames: u32) {
        // Some plugins change the list of channels, which DAWs write anew for each block.
        for (pointer, channel) in self.pointers.iter_mut().zip(&self.channels) {
            *pointer = channel.pointer();
        }
        for (number, channel) in self.channels[..self.inputs].iter_mut().enumerate() {
            let samples = &mut channel.items()[..frames as usize];
            let start = (time as usize + number * 1009) % TABLE_FRAMES;
            match signal {
                Signal::Silence => samples.fill(0.0),
                Signal::Noise => samples.copy_from_slice(&signals.noise[start..][..samples.len()]),
                Signal::Loud => samples.copy_from_slice(&signals.loud[start..][..samples.len()]),
            }
        }
    }

    pub fn is_output_finite(&mut self, frames: u32) -> bool {
        self.channels[self.inputs..].iter_mut().all(|channel| {
            // With no early exit, this loop is vectorized.
            channel.items()[..frames as usize].iter().fold(true, |all, it| all & it.is_finite())
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Silence,
    Noise,
    Loud,
}

/// Tables from which any block can be copied in one piece.
pub struct Signals {
    noise: Vec<f32>,
    loud: Vec<f32>,
}

impl Signals {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut table = |sample: fn(usize, f32) -> f32| {
            let mut samples = Vec::from_iter((0..TABLE_FRAMES).map(|at| sample(at, random.f32())));
            samples.extend_from_within(..MAX_FRAMES as usize);
            samples
        };
        Self {
            noise: table(|_, random| (random * 2.0 - 1.0) * NOISE_PEAK),
            loud: table(|at, _| {
                ((at % LOUD_PERIOD * 2) as f32 / LOUD_PERIOD as f32 - 1.0) * LOUD_PEAK
            }),
        }
    }
}

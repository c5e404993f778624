//! A synthesizer with a real-time bug: `rtsan-run` reports the allocation in `process`.

#[derive(Default)]
struct Synth {
    peaks: Vec<f32>,
}

impl Synth {
    #[rtsan::nonblocking]
    fn process(&mut self, block: &mut [f32]) {
        block.fill(0.5);
        self.peaks.push(block[0]);
    }
}

fn main() {
    let mut synth = Synth::default();
    synth.process(&mut [0.0; 64]);
    println!("{:?}", synth.peaks);
}

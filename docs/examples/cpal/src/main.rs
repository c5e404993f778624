//! A fading tone with one real-time bug. docs/cpal.md finds it and fixes it.

use std::error::Error;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};

static PERCENT: Mutex<u8> = Mutex::new(0);

fn render(block: &mut [f32], phase: &mut f32) {
    let percent = *PERCENT.lock().unwrap();
    for sample in block {
        *phase = (*phase + 0.005).fract();
        *sample = (*phase - 0.5) * f32::from(percent) / 100.0;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = cpal::default_host().default_output_device().ok_or("no output device")?;
    let mut phase = 0.0;
    let stream = device.build_output_stream(
        device.default_output_config()?.into(),
        move |block, _| render(block, &mut phase),
        |error| eprintln!("{error}"),
        None,
    )?;
    stream.play()?;
    for percent in (0..20).rev() {
        *PERCENT.lock().unwrap() = percent;
        sleep(Duration::from_millis(100));
    }
    Ok(())
}

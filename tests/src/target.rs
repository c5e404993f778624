//! The machine that compiled programs are for: this one, unless the environment names another.

use std::env;

/// Another processor, whose programs run under `qemu-user`.
///
/// `RTSAN_TEST_PROCESSOR=aarch64` selects it, and `RTSAN_TEST_RELEASE` must then name a folder of
/// artifacts built for it.
pub struct Target {
    processor: String,
}

impl Target {
    pub fn foreign() -> Option<Self> {
        env::var("RTSAN_TEST_PROCESSOR").ok().map(|processor| Self { processor })
    }

    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// As in the names of Debian's cross compilers.
    pub fn triple(&self) -> String {
        format!("{}-linux-gnu", self.processor)
    }

    pub fn emulator(&self) -> String {
        format!("qemu-{}", self.processor)
    }

    /// Where Debian keeps this processor's loader and libc.
    pub fn sysroot(&self) -> String {
        format!("/usr/{}", self.triple())
    }
}

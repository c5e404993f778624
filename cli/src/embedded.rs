//! The files that `build.rs` puts inside this program. They cost nothing until they are read.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub struct Embedded {
    pub name: &'static str,
    pub bytes: &'static [u8],
    /// Differs between two builds whose bytes differ.
    pub digest: &'static str,
}

#[cfg(not(clippy))]
macro_rules! embed {
    ($name:literal, $variable:literal) => {
        Embedded {
            name: $name,
            bytes: include_bytes!(env!($variable)),
            digest: env!(concat!($variable, "_DIGEST")),
        }
    };
}

// Linting need not wait for a build of the runtime.
#[cfg(clippy)]
macro_rules! embed {
    ($name:literal, $variable:literal) => {
        Embedded { name: $name, bytes: &[], digest: "" }
    };
}

pub static SHARED_LIBRARY: Embedded = embed!("librtsan.so", "EMBEDDED_SHARED_LIBRARY");
pub static STATIC_LIBRARY: Embedded = embed!("librtsan.a", "EMBEDDED_STATIC_LIBRARY");
pub static DEMO: Embedded = embed!("rtsan-demo", "EMBEDDED_DEMO");

/// Makes a file appear whole or not at all, even across a power cut.
pub fn write_whole(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    // Closed first, since a program that is open for writing cannot be run.
    Ok(file.into_temp_path().persist(path)?)
}

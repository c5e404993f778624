//! The text files that `rtsan-run --install-sdk` writes. They find their prefix by themselves.

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!($path))),*] };
}

/// Each file's path under the prefix, and its contents.
pub const FILES: &[(&str, &str)] = files![
    "include/rtsan.h",
    "lib/cmake/rtsan/rtsanConfig.cmake",
    "lib/cmake/rtsan/rtsanConfigVersion.cmake",
    "lib/pkgconfig/rtsan.pc",
];

#[test]
fn the_files_state_this_version() {
    let version = env!("CARGO_PKG_VERSION");
    for line in [format!("Version: {version}\n"), format!("set(PACKAGE_VERSION {version})\n")] {
        assert!(FILES.iter().any(|(_, text)| text.contains(&line)), "no file has {line}");
    }
}

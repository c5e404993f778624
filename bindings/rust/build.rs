//! Decides whether the target can be checked, and builds the runtime if it is to be linked in.

use std::env;

/// Asks for the runtime in one build, as it does for the `rtsan-standalone` crate.
const ENABLE: &str = "RTSAN_ENABLE";

fn main() {
    println!("cargo::rerun-if-env-changed={ENABLE}");
    println!("cargo::rustc-check-cfg=cfg(checkable, linked)");
    let is_requested = env::var_os(ENABLE).is_some_and(|value| !value.is_empty() && value != "0");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && target("POINTER_WIDTH") == "64"
        && matches!(&*target("ARCH"), "x86_64" | "aarch64")
        && env::var_os("CARGO_CFG_MIRI").is_none()
    {
        println!("cargo::rustc-cfg=checkable");
        if is_requested || cfg!(feature = "link") {
            link_runtime();
        }
    } else if is_requested {
        println!("cargo::error={ENABLE} needs Linux with glibc on x86-64 or aarch64, and not Miri");
    }
}

/// Links the runtime as a finished library, not as a crate: it needs a `std` and an allocator of
/// its own.
#[cfg(feature = "link-on-request")]
fn link_runtime() {
    match rtsan_build::runtime(rtsan_build::Purpose::LinkIntoRust) {
        Ok(folder) => {
            println!("cargo::rustc-cfg=linked");
            println!("cargo::rustc-link-search=native={}", folder.display());
            println!("cargo::rustc-link-lib=static:-bundle=rtsan");
        }
        Err(error) => println!("cargo::error={error:#}"),
    }
}

#[cfg(not(feature = "link-on-request"))]
fn link_runtime() {
    println!("cargo::error={ENABLE} needs the `link-on-request` feature of the rtsan crate");
}

//! Decides whether the target can be checked, and builds the runtime for the `link` feature.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(checkable)");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && target("POINTER_WIDTH") == "64"
        && matches!(&*target("ARCH"), "x86_64" | "aarch64")
        && env::var_os("CARGO_CFG_MIRI").is_none()
    {
        println!("cargo::rustc-cfg=checkable");
        #[cfg(feature = "link")]
        link_runtime();
    }
}

/// Links the runtime as a finished library, not as a crate: it needs a `std` and an allocator of
/// its own.
#[cfg(feature = "link")]
fn link_runtime() {
    match rtsan_build::runtime(rtsan_build::Purpose::LinkIntoRust) {
        Ok(folder) => {
            println!("cargo::rustc-link-search=native={}", folder.display());
            println!("cargo::rustc-link-lib=static:-bundle=rtsan");
        }
        Err(error) => println!("cargo::error={error:#}"),
    }
}

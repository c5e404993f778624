//! Decides whether the target can be checked, and builds the runtime for the `link` feature.

#[cfg(feature = "link")]
mod link;

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build");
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
        if let Err(error) = link::runtime() {
            println!("cargo::error={error:#}");
        }
    }
}

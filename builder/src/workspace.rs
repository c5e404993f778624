//! Lays out a workspace that holds the runtime and nothing else.
//!
//! In the repository, `sources/` is a tree of links. `cargo package` follows them, so the published
//! package has the files themselves, and the second Cargo never has to find a crate of ours in a
//! registry. The manifests go by another name there, or Cargo would leave their folders out.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, value};

use crate::watch;

const MANIFEST: &str = "manifest.toml";
const RUNTIME: &str = "interceptors";

pub fn lay_out(root: &Path) -> Result<()> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("sources");
    if root.exists() {
        fs::remove_dir_all(root)?;
    }
    fs::create_dir_all(root.join(RUNTIME))?;

    let mut manifest = read_manifest(&sources)?;
    manifest["workspace"]["members"] = value(Array::from_iter([RUNTIME]));
    manifest["workspace"]["default-members"] = value(Array::from_iter([RUNTIME]));
    fs::write(root.join("Cargo.toml"), manifest.to_string())?;
    let lock = sources.join("versions.lock");
    watch(&lock);
    fs::write(root.join("Cargo.lock"), fs::read(lock)?)?;
    link(&sources.join("src"), root)?;

    let (sources, root) = (sources.join(RUNTIME), root.join(RUNTIME));
    fs::write(root.join("Cargo.toml"), read_manifest(&sources)?.to_string())?;
    // In the repository this is the runtime's own folder, so a new file needs no link to build.
    let manifest = sources.join(MANIFEST).canonicalize()?;
    for entry in manifest.parent().context("the manifest has no folder")?.read_dir()? {
        let path = entry?.path();
        if path != manifest {
            link(&path, &root)?;
        }
    }
    Ok(())
}

/// A manifest without its tests, whose crates may not be at hand.
fn read_manifest(folder: &Path) -> Result<DocumentMut> {
    let path = folder.join(MANIFEST);
    watch(&path);
    let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let mut manifest: DocumentMut = text.parse()?;
    manifest.retain(|key, _| !["dev-dependencies", "test", "bench", "example"].contains(&key));
    Ok(manifest)
}

fn link(source: &Path, folder: &Path) -> Result<()> {
    watch(source);
    Ok(symlink(source, folder.join(source.file_name().context("a source has no name")?))?)
}

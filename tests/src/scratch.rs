//! A folder for one test's files.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Compile;

/// Removed when dropped, unless the test is failing.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("rtsan-test-").expect("cannot create a scratch folder"))
    }

    /// For thousands of small files, which some disks take minutes to delete. It may be `noexec`.
    pub fn in_memory() -> Self {
        Self(TempDir::with_prefix_in("rtsan-test-", "/dev/shm").expect("cannot create a folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Creates a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))
            .and_then(|()| fs::write(&path, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.join(name);
        fs::read_to_string(&path)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Starts to build a source or object file; the result lands in this folder.
    pub fn compile(&self, input: impl AsRef<Path>) -> Compile {
        Compile::new(self.path(), input.as_ref())
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("kept {}", self.path().display());
        }
    }
}

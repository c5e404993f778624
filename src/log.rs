//! Where reports go.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Log {
    Stderr,
    Stdout,
    File(PathBuf),
}

impl Log {
    /// What `log_path` means for the process `pid`, as in LLVM.
    pub fn new(log_path: Option<&Path>, pid: u32) -> Self {
        match log_path.map(Path::as_os_str) {
            Some(path) if path == "stdout" => Self::Stdout,
            Some(path) if path != "stderr" && !path.is_empty() => {
                let mut path = path.to_owned();
                path.push(format!(".{pid}"));
                Self::File(path.into())
            }
            _ => Self::Stderr,
        }
    }

    /// Whether `log_path` names no file.
    pub fn is_stream(log_path: &Path) -> bool {
        !matches!(Self::new(Some(log_path), 0), Self::File(_))
    }
}

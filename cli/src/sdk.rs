//! `--install-sdk`: what a C or C++ project needs to build against the runtime.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use rtsan_core::text::printable;

use crate::arguments::Arguments;
use crate::embedded::{SHARED_LIBRARY, STATIC_LIBRARY, write_whole};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/rtsan-run"),
    (Shell::Fish, "share/fish/vendor_completions.d/rtsan-run.fish"),
    (Shell::Zsh, "share/zsh/site-functions/_rtsan-run"),
];

pub fn install(prefix: &Path) -> Result<()> {
    let put = |name: &str, bytes: &[u8]| {
        let path = prefix.join(name);
        // Writing in place would crash the programs that have the old library loaded.
        fs::create_dir_all(path.parent().unwrap_or(prefix))
            .and_then(|()| write_whole(&path, bytes, 0o644))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let _ = writeln!(io::stdout(), "{}", printable(&path.to_string_lossy()));
        anyhow::Ok(())
    };
    for library in [&SHARED_LIBRARY, &STATIC_LIBRARY] {
        put(&format!("lib/{}", library.name), library.bytes)?;
    }
    for (name, text) in rtsan_sdk::FILES {
        put(name, text.as_bytes())?;
    }

    let mut command = Arguments::command().bin_name("rtsan-run");
    command.build();
    for (shell, name) in COMPLETIONS {
        let mut script = Vec::new();
        shell.try_generate(&command, &mut script)?;
        put(name, &script)?;
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page)?;
    put("share/man/man1/rtsan-run.1", &page)
}

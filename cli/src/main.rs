//! `rtsan-run`: runs a program with the runtime preloaded, and reports what the runtime finds.

// Rust's own start-up would ignore SIGPIPE and fill closed descriptors before we saw how they were.
#![cfg_attr(not(test), no_main)]

mod arguments;
mod collect;
mod embedded;
mod launch;
mod output;
mod own_options;
mod plugins;
mod process_status;
mod run;
mod scan;
mod sdk;
mod signals;

use std::ffi::c_int;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use rtsan_core::status;
use rtsan_core::text::printable;

use crate::arguments::Arguments;
use crate::launch::{Inherited, Unstartable};

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> c_int {
    let status = std::panic::catch_unwind(|| {
        obey().unwrap_or_else(|error| {
            say(format_args!("{error:#}"));
            error.downcast_ref().map_or(status::OWN_FAILURE, Unstartable::status)
        })
    });
    // Unlike a return, this flushes stdout.
    std::process::exit(status.unwrap_or(status::OWN_FAILURE))
}

fn obey() -> Result<i32> {
    let inherited = Inherited::capture()?;
    let arguments = match Arguments::read(std::env::args_os().collect()) {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return Ok(if message.use_stderr() { status::OWN_FAILURE } else { 0 });
        }
    };
    if let Some(prefix) = &arguments.install_sdk {
        return sdk::install(prefix).map(|()| 0);
    }
    match arguments.output.replay(&arguments.flags.0) {
        Some(status) => status,
        None if arguments.plugins.targets.is_empty() => launch::check(arguments, &inherited),
        None => {
            let Arguments { plugins, flags, output, duration, .. } = arguments;
            plugins::check(plugins, &flags.0, output, duration, &inherited)
        }
    }
}

/// Prints one line of our own. A closed stderr must not change how the run ends.
fn say(message: impl Display) {
    let line = format!("rtsan-run: {}\n", printable(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

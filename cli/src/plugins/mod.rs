//! `--plugin`: plays each plugin in a process of its own, and gives each a verdict.
//!
//! That process is this program again, with `--in-process` and the runtime preloaded. One collector
//! takes the findings of them all, and each process's journal tells what was being played when.

mod judge;
mod player;
mod pool;
mod progress;

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rtsan_core::status;
use rtsan_host::journal::{Message, Writer};
use rtsan_host::targets::{self, Found};

use self::pool::Pool;
use crate::arguments::plugins::Arguments;
use crate::collect::{Collector, Subject};
use crate::launch::{self, Inherited, Preloader};
use crate::output;

/// Checks every plugin and returns our exit status.
pub fn check(
    arguments: Arguments,
    flags: &str,
    output: output::Arguments,
    duration: Option<Duration>,
    inherited: &Inherited,
) -> Result<i32> {
    if arguments.in_process {
        return play_here(&arguments);
    }
    let Found { sources, skipped } = find(&arguments)?;
    let preloader = Preloader::new(inherited)?;
    let words = ["rtsan-run".into()].into_iter().chain(std::env::args_os().skip(1));
    let command = Vec::<OsString>::from_iter(words);
    // The scan is on unless one of the flags turns it off.
    let collector = Collector::start(
        &format!("scan=true:{flags}"),
        &command,
        preloader.library(),
        Subject::Plugins,
        output,
        pool::halt,
    )?;

    let pool = Pool::new(&arguments, &preloader, &collector, sources);
    let (ending, plays) = pool.run(duration);
    Ok(launch::end_as(ending, || {
        collector.finish_with(ending, |run, sightings, options| {
            run.unchecked.extend(skipped);
            judge::add_plugins(run, plays, sightings, options, &arguments, flags);
        })
    }))
}

fn find(arguments: &Arguments) -> Result<Found> {
    let mut all = Found::default();
    for target in &arguments.targets {
        let found =
            targets::find(target).with_context(|| format!("cannot play {}", target.display()))?;
        for source in found.sources {
            if !all.sources.contains(&source) {
                all.sources.push(source);
            }
        }
        all.skipped.extend(found.skipped);
    }
    if let Some(id) = &arguments.plugin_id {
        let count = all.sources.len();
        ensure!(count == 1, "--plugin-id picks a plugin from one file or bundle, not from {count}");
        all.sources[0].id = Some(id.clone());
    }
    Ok(all)
}

fn play_here(arguments: &Arguments) -> Result<i32> {
    let journal = match &arguments.journal {
        Some(path) => Writer::open(path).context("cannot open the journal")?,
        None => Writer::unread(),
    };
    let journal = &*Box::leak(Box::new(journal));
    let played = find(arguments).and_then(|Found { mut sources, .. }| {
        ensure!(sources.len() == 1, "--in-process plays one file, not {}", sources.len());
        let (source, seed, until) = (sources.remove(0), arguments.seed, arguments.until_step);
        rtsan_host::play(&rtsan_host::Request { source, seed, until }, journal)
    });
    let status = match played {
        Ok(()) => 0,
        Err(error) => {
            journal.send(&Message::Refused(format!("{error:#}")));
            if arguments.journal.is_none() {
                crate::say(format_args!("{error:#}"));
            }
            status::PLUGIN_REFUSED
        }
    };
    // SAFETY: these take no data of ours. A plugin's static destructors are no part of the test, and
    // many crash or wait for good while the plugin's threads still run.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

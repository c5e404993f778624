//! A plugin host that needs no audio library, sound card or server. `rtsan-run --plugin` starts it
//! once for each plugin, with the runtime preloaded.
//!
//! - [`targets`] finds the plugin files that a path or a URI stands for, and runs none of their code.
//! - `formats/` puts each format behind the two traits in `plugin.rs`, one for each thread.
//! - `script/` writes the steps to play. It knows no format.
//! - `player.rs` plays the steps, on a main thread and an audio thread.
//! - [`journal`] tells `rtsan-run` when each step began, even if the plugin then crashes.
//!
//! The host does not find violations. The runtime does, as it would in any other host.

mod audio;
mod formats;
pub mod journal;
mod last_stack;
mod player;
mod plugin;
mod runtime;
mod script;
pub mod targets;

use anyhow::{Context, Result};

pub use self::formats::Format;
use self::journal::{Message, Writer};
pub use self::last_stack::HANG_SIGNAL;
use self::script::Script;
use self::targets::Source;

/// Which plugin to play, and how.
pub struct Request {
    /// Without an id, the first plugin in the file is played.
    pub source: Source,
    pub seed: u64,
    /// The number of the last step to play.
    pub until: Option<usize>,
}

/// Plays one plugin. Call this on the main thread of a process that does nothing else, since the
/// plugin may crash, hang or leave threads behind.
pub fn play(request: &Request, journal: &'static Writer) -> Result<()> {
    // The plugin's threads have this name until they take their own.
    rustix::thread::set_name(c"plugin").context("cannot name the main thread")?;
    runtime::connect();
    last_stack::watch(journal);
    let Source { format, path, id } = &request.source;
    let module = format.open(path)?;
    let listed = module.plugins();
    journal.send(&Message::Listed(listed.clone()));
    let chosen = listed.iter().find(|it| id.as_ref().is_none_or(|id| it.id == *id));
    let ids = || Vec::from_iter(listed.iter().map(|it| it.id.as_str())).join(", ");
    let chosen = chosen.with_context(|| match id {
        Some(id) => format!("it has no plugin with the id {id}, only {}", ids()),
        None => "it lists no plugin".into(),
    })?;
    let mut plugin = module.create(&chosen.id)?;
    let description = plugin.describe();
    let show = &mut |parameter, value| plugin.show(parameter, value);
    let mut script = Script::write(&description, request.seed, show);
    if let Some(last) = request.until {
        script.end_after(last);
    }
    journal.send(&Message::Planned(script.plan(description.name.clone())));
    player::perform(&mut *plugin, &script, journal)?;
    journal.begin(script.closing_step());
    drop(plugin);
    journal.send(&Message::Finished);
    // Unloading is no part of the test, and threads of the plugin may still be in its code.
    std::mem::forget(module);
    Ok(())
}

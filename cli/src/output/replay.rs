//! `--from`, which shows saved runs again.

use anyhow::{Context, Result, bail};
use rtsan_core::options::Options;

use super::{Arguments, Console, debuginfod, json};
use crate::own_options::own_options;
use crate::run::Run;

impl Arguments {
    /// Does all that `--from` asks, if it was given, and returns the exit status.
    pub fn replay(&self, flags: &str) -> Option<Result<i32>> {
        (!self.from.is_empty()).then(|| {
            let mut console = Console::default();
            let options = looks(flags)?;
            let outputs = self.prepare()?;
            let run = self.load(&options)?;
            outputs.print_reports(&run, &mut console, &options);
            Ok(outputs.publish(run, console, &options))
        })
    }

    fn load(&self, options: &Options) -> Result<Run> {
        let (mut run, mut empty) = (None::<Run>, Vec::new());
        let mut resolver = debuginfod::resolver();
        for path in &self.from {
            let mut shard =
                json::load(path).with_context(|| format!("cannot read {}", path.display()))?;
            shard.revise(&mut resolver, options);
            shard.launches.iter_mut().for_each(|launch| launch.allow_empty |= self.allow_empty);
            if shard.checked_calls() == 0 && !shard.allows_empty() {
                empty.push(format!("The run in {} checked nothing.", path.display()));
            }
            match &mut run {
                Some(run) => run.merge(shard),
                None => run = Some(shard),
            }
        }
        let mut run = run.unwrap_or_default();
        if run.checked_calls() > 0 {
            run.unchecked.extend(empty);
        }
        Ok(run)
    }
}

/// The options that say how a saved run is shown. What was found is past changing.
fn looks(flags: &str) -> Result<Options> {
    let [options, inherited] = [own_options(flags, None)?.0, own_options("", None)?.0];
    let Options { color, strip_path_prefix, print_summary, symbolize, .. } = options.clone();
    let Options { third_party, allow_third_party, .. } = options.clone();
    let shown = Options { color, strip_path_prefix, print_summary, symbolize, ..inherited };
    if options != (Options { third_party, allow_third_party, ..shown }) {
        bail!("--from shows a run as it was: give the flags that change the checking to that run");
    }
    Ok(Options { log_path: None, suppress_equal_stacks: true, ..options })
}

//! The flags for playing plugins.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;
use rtsan_host::targets::Source;

#[derive(Debug, clap::Args)]
#[group(id = "playing", requires = "plugin", conflicts_with_all = ["command", "demo", "from"])]
pub struct Arguments {
    /// Play a CLAP, VST3, LV2, VST2 or LADSPA file or bundle, an LV2 URI, or a folder of plugins
    #[arg(id = "plugin", long = "plugin", value_name = "TARGET", value_hint = ValueHint::AnyPath)]
    pub targets: Vec<OsString>,

    /// Play only this plugin of a file that has several
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub plugin_id: Option<String>,

    /// Choose other noise and other combinations of parameters
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Stop playing after this step, as a replay does
    #[arg(long, value_name = "N")]
    pub until_step: Option<usize>,

    /// Play this many plugins at once [default: one for each processor]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    /// Call a plugin hung if one of its calls takes this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = super::time::parse)]
    pub hang_timeout: Duration,

    /// Play one plugin in this very process and check nothing, as a debugger needs
    #[arg(long)]
    pub in_process: bool,

    /// Where a player tells the process that started it what it does.
    #[arg(long, hide = true, requires = "in_process")]
    pub journal: Option<PathBuf>,
}

impl Arguments {
    /// The flags that play `source` again, as far as `until`.
    pub fn to_play(&self, source: &Source, until: Option<usize>) -> Vec<OsString> {
        let mut words = vec!["--plugin".into(), source.path.clone().into()];
        let values = [
            ("--plugin-id", source.id.clone()),
            ("--seed", (self.seed != 0).then(|| self.seed.to_string())),
            ("--until-step", until.or(self.until_step).map(|step| step.to_string())),
        ];
        for (flag, value) in values {
            words.extend(value.into_iter().flat_map(|value| [flag.into(), value.into()]));
        }
        words
    }
}

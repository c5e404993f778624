//! The command line.

pub mod plugins;
mod time;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, Parser, ValueHint, value_parser};
use rtsan_core::options::{Definition, Flag, Form, TABLE};
use rtsan_host::targets::looks_like_plugin;

use crate::output;

pub const EXIT_STATUSES: &str = "\
Exit status:
  The program's own, if that is not 0. Otherwise:
  0    no violation
  43   violations
  44   no real-time code was checked (see --allow-empty)
  45   a plugin crashed
  46   a plugin hung
  47   a plugin refused to load
  125  rtsan-run failed, or cannot check this program
  126  COMMAND cannot be run
  127  COMMAND was not found";

/// Runs a program and reports the calls that block in its real-time code
#[derive(clap::Parser)]
#[command(
    name = "rtsan-run",
    version,
    override_usage = "rtsan-run [OPTIONS] [--] COMMAND [ARGS...]\n       rtsan-run [OPTIONS] PLUGIN...",
    after_help = EXIT_STATUSES,
    arg_required_else_help = true,
    args_override_self = true
)]
pub struct Arguments {
    /// The program to check, and its arguments
    #[arg(
        trailing_var_arg = true,
        value_hint = ValueHint::CommandWithArguments,
        required_unless_present_any = ["demo", "install_sdk", "from", "plugin"],
        conflicts_with_all = ["demo", "from"]
    )]
    pub command: Vec<OsString>,

    /// End the program after this long (10s, 500ms, 2m); that is not a failure
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    pub duration: Option<Duration>,

    /// Check a small built-in audio callback that has real bugs
    #[arg(long, conflicts_with = "from")]
    pub demo: bool,

    /// Write the libraries, header, pkg-config and CMake files, man page and completions there
    #[arg(long, value_name = "PREFIX", value_hint = ValueHint::DirPath, exclusive = true)]
    pub install_sdk: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Plugins")]
    pub plugins: plugins::Arguments,

    #[command(flatten, next_help_heading = "Output")]
    pub output: output::Arguments,

    #[command(flatten)]
    pub flags: Flags,
}

impl Arguments {
    /// Parses the command line, on which a plugin in the command's place stands for `--plugin`.
    pub fn read(mut words: Vec<OsString>) -> Result<Self, clap::Error> {
        while words.iter().skip(1).any(|word| looks_like_plugin(word)) {
            // Until the last plugin has its flag, the line may break the rules.
            let draft = Self::command().ignore_errors(true).try_get_matches_from(&words)?;
            let mut command = draft.get_raw("command").into_iter().flatten().peekable();
            if !command.peek().is_some_and(|first| looks_like_plugin(first)) {
                break;
            }
            let place = words.len() - command.count();
            let dashes = usize::from(words[place - 1] == "--");
            words.splice(place - dashes..place, ["--plugin".into()]);
        }
        Self::try_parse_from(words)
    }
}

/// The flags that stand for options, in the syntax of `RTSAN_OPTIONS`.
pub struct Flags(pub String);

fn flags() -> impl Iterator<Item = (Definition, Flag)> {
    let all = TABLE.iter().flat_map(|option| [Some(*option), option.negated()]).flatten();
    all.filter_map(|option| Some((option, option.flag?)))
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(flags().map(|(option, flag)| {
            let argument = Arg::new(flag.long)
                .long(flag.long)
                .help(option.flag_help())
                .help_heading("Checking (these override RTSAN_OPTIONS)");
            let (action, name) = match flag.form {
                Form::Switch | Form::Toggle(_) => return argument.action(ArgAction::SetTrue),
                Form::Value(name) => (ArgAction::Set, name),
                Form::Repeated(name) => (ArgAction::Append, name),
            };
            let hint = if name == "FILE" { ValueHint::FilePath } else { ValueHint::Other };
            argument
                .action(action)
                .value_name(name)
                .value_hint(hint)
                .value_parser(value_parser!(OsString))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for (option, flag) in flags() {
            if let Form::Value(_) | Form::Repeated(_) = flag.form {
                let places = matches.indices_of(flag.long).into_iter().flatten();
                let values = matches.get_raw(flag.long).into_iter().flatten();
                given.extend(places.zip(values).map(|(at, value)| (at, option, flag, Some(value))));
            } else if matches.get_flag(flag.long) {
                given.push((matches.index_of(flag.long).unwrap_or(0), option, flag, None));
            }
        }
        // Of `--allow KIND` and `--deny KIND`, the later wins.
        given.sort_by_key(|&(place, ..)| place);
        let texts = given.into_iter().map(|(_, option, flag, value)| {
            option.flag_text(value).map_err(|error| {
                clap::Error::raw(ErrorKind::InvalidValue, format!("--{}: {error}", flag.long))
            })
        });
        Ok(Self(texts.collect::<Result<Vec<_>, _>>()?.join(":")))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments, clap::Error> {
        Arguments::read(["rtsan-run"].into_iter().chain(line.split(' ')).map(Into::into).collect())
    }

    #[test]
    fn the_definition_is_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn everything_after_the_command_is_the_programs() {
        let arguments = parse("--timing synth --halt -- -h").unwrap();
        assert_eq!(arguments.command, ["synth", "--halt", "--", "-h"]);
        assert_eq!(arguments.flags.0, "timing=true");
        assert!(parse("--no-such-flag synth").is_err());
    }

    #[test]
    fn plugins_need_no_flag_and_options_may_follow_them() {
        let arguments = parse("--seed 3 -- a.clap --timing b.lv2/ urn:c --plugin folder").unwrap();
        assert_eq!(arguments.plugins.targets, ["a.clap", "b.lv2/", "urn:c", "folder"]);
        assert_eq!((arguments.plugins.seed, &*arguments.flags.0), (3, "timing=true"));
        assert_eq!(parse("host a.clap").unwrap().command, ["host", "a.clap"]);
        assert!(parse("a.clap host").is_err());
        assert!(parse("--seed 3 host").is_err());
    }

    #[test]
    fn flags_keep_their_order() {
        let Flags(text) = parse("--deny io --allow io --deny wake synth").unwrap().flags;
        assert_eq!(text.replace(['"', '\''], ""), "deny=io:allow=io:deny=wake");
    }
}

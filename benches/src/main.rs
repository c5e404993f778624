//! Measures what rtsan costs, and holds each figure against its goal.

mod big;
mod jack;
mod plugins;
mod programs;
mod row;
mod rows;
mod table;

use std::error::Error;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use programs::Programs;

const USAGE: &str = "usage: scripts/bench [--rounds N] [--jack-seconds N] [ROW...]";

struct Arguments {
    rounds: Option<NonZeroUsize>,
    jack_seconds: u64,
    rows: Vec<&'static str>,
}

impl Arguments {
    fn parse(names: &[&'static str]) -> Result<Self, Box<dyn Error>> {
        let mut given = pico_args::Arguments::from_env();
        let rounds = given.opt_value_from_str("--rounds")?;
        let jack_seconds = given.opt_value_from_str("--jack-seconds")?.unwrap_or(60);
        let mut rows = Vec::new();
        while let Some(pattern) = given.opt_free_from_str::<String>()? {
            let matches = |name: &&str| match pattern.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => *name == pattern,
            };
            if !names.iter().any(matches) {
                return Err(format!("no row is called `{pattern}`").into());
            }
            rows.extend(names.iter().copied().filter(matches));
        }
        Ok(Self { rounds, jack_seconds, rows: if rows.is_empty() { names.into() } else { rows } })
    }
}

fn main() -> ExitCode {
    let mut rows = rows::all();
    let names =
        Vec::from_iter(rows.iter().map(|row| row.name).chain(plugins::NAMES).chain([jack::NAME]));
    let arguments = match Arguments::parse(&names) {
        Ok(arguments) => arguments,
        Err(error) => {
            eprintln!("{error}\n{USAGE}\nrows: {}", names.join(" "));
            return ExitCode::from(2);
        }
    };
    rows.retain(|row| arguments.rows.contains(&row.name));

    eprintln!("measuring {}", rtsan_tests::release().display());
    let mut programs = Programs::new();
    let mut missed = Vec::new();
    if !rows.is_empty() {
        table::print_head(&["Row", "Unchecked", "Reference", "Ours", "Ratio", "Goal"]);
    }
    for row in rows {
        let figures = row.measure(&mut programs, arguments.rounds.map_or(row.rounds, usize::from));
        table::print_row(&row, &figures);
        if !figures.is_within_noise && figures.ratio() < row.goal {
            missed.push(row.name);
        }
    }
    missed.extend(plugins::missed(&mut programs, &arguments.rows));
    if arguments.rows.contains(&jack::NAME)
        && arguments.jack_seconds > 0
        && !jack::meets_goal(&mut programs, arguments.jack_seconds)
    {
        missed.push(jack::NAME);
    }

    if missed.is_empty() {
        println!("\nEvery goal is met.");
        ExitCode::SUCCESS
    } else {
        println!("\nMissed: {}.", missed.join(", "));
        ExitCode::FAILURE
    }
}

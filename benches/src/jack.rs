//! A JACK client that violates in every cycle, beside a private server.

use std::time::Duration;

use rtsan_tests::{Run, Runtime, Server};

use crate::programs::{Program::JackClient, Programs};
use crate::row::verify;
use crate::table::{print_head, print_line, time};

pub const NAME: &str = "live-jack";

const FRAMES: u32 = 64;
const BUDGET_NS: f64 = FRAMES as f64 / 48_000.0 * 1e9;

/// Prints its own table. The goal is that no more callbacks overrun with us than unchecked.
pub fn meets_goal(programs: &mut Programs, seconds: u64) -> bool {
    let [client, llvm] = [Runtime::None, Runtime::Llvm].map(|with| programs.get(JackClient(with)));
    let title = format!("{NAME}, {seconds} s");
    print_head(&[&title, "Priority", "Callbacks", "Clock", "Worst", "99.9%", "Over budget"]);
    let measure = |name: &str, run: Run, checked: bool| {
        let server = Server::jack_with_period(FRAMES);
        let run = programs.prepare(run).arg(seconds.to_string()).options("halt_on_error=false");
        let outcome = server.client(run).timeout(Duration::from_secs(seconds + 120)).finish();
        let pairs = Vec::from_iter(outcome.stdout.lines().filter_map(pair));
        let Some((&[distinct, priority], callbacks)) = pairs.split_first() else {
            panic!("expected figures\n{outcome}")
        };
        verify(&outcome, if checked { distinct as usize } else { 0 }, 0);

        let priority = if priority == 0.0 { "normal" } else { "real-time" };
        let [overruns, _] = [(0, "wall"), (1, "CPU")].map(|(column, clock)| {
            let mut times = Vec::from_iter(callbacks.iter().map(|times| times[column]));
            times.sort_by(|a, b| b.total_cmp(a));
            let over = times.partition_point(|&time| time > BUDGET_NS);
            let [worst, rare] = [0, times.len() / 1000].map(|rank| time(times[rank]));
            let count = times.len().to_string();
            print_line(&[name, priority, &count, clock, &worst, &rare, &over.to_string()]);
            over
        });
        overruns
    };
    let unchecked = measure("unchecked", Run::plain(&client), false);
    let ours = measure("ours", Run::wrapped(["--show-all"], &client), true);
    measure("LLVM 22", Run::plain(llvm), true);
    ours <= unchecked
}

fn pair(line: &str) -> Option<[f64; 2]> {
    let (first, second) = line.split_once(' ')?;
    Some([first.parse().ok()?, second.parse().ok()?])
}

//! Prints Markdown tables, a line at a time.

use crate::row::{Added, Figures, Reference, Row};

const NONE: &str = "-";

pub fn print_head(titles: &[&str]) {
    println!();
    print_line(titles);
    println!("|---|{}", "--:|".repeat(titles.len() - 1));
}

pub fn print_line(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

pub fn print_row(row: &Row, figures: &Figures) {
    let amount = |figure: f64, added: bool| {
        let sign = if added && figure >= 0.0 { "+" } else { "" };
        let text = if row.bytes { format!("{} MB", digits(figure / 1e6)) } else { time(figure) };
        format!("{sign}{text}")
    };
    let label = match row.reference {
        Reference::Llvm(_) | Reference::None => String::new(),
        Reference::Other(label, _) => format!(" ({label})"),
        Reference::Unchecked => " (unchecked)".into(),
        Reference::Limit(_) => " (limit)".into(),
    };
    let noise = figures.is_within_noise.then(|| "within noise".into());
    let cells = [
        figures.unchecked.map(|figure| amount(figure, false)),
        figures.reference.map(|figure| amount(figure, row.added == Added::Both) + &label),
        Some(amount(figures.ours, row.added != Added::Neither)),
        figures.ratio().map(|ratio| digits(ratio) + "x").or(noise),
        row.goal.map(|goal| format!("{}x", (goal * 100.0).round() / 100.0)),
    ];
    let cells = cells.iter().map(|cell| cell.as_deref().unwrap_or(NONE));
    print_line(&Vec::from_iter([row.name].into_iter().chain(cells)));
}

pub fn time(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| nanoseconds.abs() >= scale).unwrap_or((1.0, "ns"));
    format!("{} {unit}", digits(nanoseconds / scale))
}

/// About three significant digits.
fn digits(number: f64) -> String {
    let decimals = [10.0, 100.0].into_iter().filter(|&bound| number.abs() < bound).count();
    format!("{number:.decimals$}")
}

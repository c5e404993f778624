//! Spells C++ names as LLVM's reports do, where the library differs in a way that is common, so
//! that a rule copied from such a report still matches.

use crate::pattern::close_up_brackets;

pub(super) fn as_llvm(name: &str) -> String {
    let mut name = close_up_brackets(name).replace(", >", ">");
    for respell in [lambda, integer, qualifier] {
        let mut end = name.len();
        while let Some((start, stop, text)) = respell(&name, end) {
            name.replace_range(start..stop, &text);
            end = start;
        }
    }
    name
}

/// The last place before some offset to change: its start, its end and its new text.
type Change = Option<(usize, usize, String)>;

/// `{lambda(int)#2}` is `'lambda0'(int)`.
fn lambda(name: &str, before: usize) -> Change {
    let start = name[..before].rfind("{lambda(")?;
    let (inside, _) = name[start + "{lambda".len()..].split_once('}')?;
    let (parameters, number) = inside.rsplit_once('#')?;
    let number = number.parse::<u32>().ok()?.checked_sub(2).map(|n| n.to_string());
    let stop = start + "{lambda}".len() + inside.len();
    Some((start, stop, format!("'lambda{}'{parameters}", number.unwrap_or_default())))
}

/// `(unsigned long)16` is `16ul`.
fn integer(name: &str, before: usize) -> Change {
    name[..before].rmatch_indices('(').find_map(|(start, _)| {
        let casts = [("(unsigned int)", "u"), ("(long)", "l"), ("(unsigned long)", "ul")];
        let (cast, suffix) = casts.iter().find(|(cast, _)| name[start..].starts_with(cast))?;
        let rest = &name[start + cast.len()..];
        let number = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '-')?];
        let stop = start + cast.len() + number.len();
        (!number.is_empty()).then(|| (start, stop, format!("{number}{suffix}")))
    })
}

/// `Voice const::State&` is `Voice::State const&`.
fn qualifier(name: &str, before: usize) -> Change {
    // After a parenthesis it belongs to the function that the rest is local to.
    let mut places = name[..before].rmatch_indices(" const::").map(|(start, _)| start);
    let start = places.find(|&start| !name[..start].ends_with(')'))?;
    let rest = &name[start + " const".len()..];
    let mut depth = 0;
    let length = rest.find(|c: char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth < 0 || (depth == 0 && "*&,) ".contains(c))
    })?;
    Some((start, start + " const".len() + length, format!("{} const", &rest[..length])))
}

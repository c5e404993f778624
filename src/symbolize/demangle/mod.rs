//! C++ and Rust names as their authors wrote them.

mod spelling;

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{BorrowedSymbol, DemangleOptions, ParseOptions};

use crate::pattern::{bare_name, without_suffixes};

/// A short name can expand without bound, since its parts may refer to each other.
const MAX_BYTES: usize = 64 << 10;
/// A level can take 6 KiB of stack, and a thread has 2 MiB.
const MAX_DEPTH: u32 = 160;
/// Bounds the search for a readable start of a name.
const MAX_CUTS: usize = 32;

/// `name` demangled and without optimisers' suffixes, or unchanged if it is not a mangled name.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if !is_mangled(name) {
        return name.into();
    }
    let plain = without_suffixes(name);
    rust(plain)
        .or_else(|| cpp(plain))
        .or_else(|| cpp_outline(plain))
        .map_or(name.into(), Cow::Owned)
}

pub(super) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

fn rust(name: &str) -> Option<String> {
    let mut text = Bounded::default();
    fmt::write(&mut text, format_args!("{:#}", rustc_demangle::try_demangle(name).ok()?)).ok()?;
    Some(without_impl_brackets(&text.0).unwrap_or(text.0))
}

/// `dsp::Voice::render` for `<dsp::Voice>::render`, so that one rule serves both of Rust's manglings.
fn without_impl_brackets(name: &str) -> Option<String> {
    let (owner, method) = name.strip_prefix('<')?.split_once(">::")?;
    let is_path = owner.starts_with(char::is_alphabetic) && !owner.contains(" as ");
    let is_whole = owner.matches('<').count() == owner.matches('>').count();
    (is_path && is_whole).then(|| format!("{owner}::{method}"))
}

fn cpp(name: &str) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let symbol = BorrowedSymbol::new_with_options(name.as_bytes(), &parsing).ok()?;
    let mut text = Bounded::default();
    symbol
        .structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(MAX_DEPTH))
        .ok()?;
    Some(spelling::as_llvm(&text.0))
}

/// `ns::mix<...>(...)`, for a name that the library cannot read to its end. It does not know how
/// Clang mangles constraints and `auto` parameters, which all come after the function's own name.
fn cpp_outline(name: &str) -> Option<String> {
    let name = name.strip_prefix("_Z")?.trim_start_matches('Z');
    let cuts = name.match_indices(['I', 'Q']).take(MAX_CUTS).collect::<Vec<_>>();
    cuts.into_iter().rev().find_map(|(at, _)| {
        let start =
            cpp(&format!("_Z{}", &name[..at])).or_else(|| cpp(&format!("_Z{}E", &name[..at])))?;
        let bare = bare_name(&start);
        let lost_arguments = bare.len() == start.len() && !bare.ends_with('>');
        Some(format!("{bare}{}(...)", if lost_arguments { "<...>" } else { "" }))
    })
}

#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::property;

    const NAMES: [(&str, &str); 19] = [
        ("_RNvMCs1234_3dspNtCs1234_3dsp5Voice6render", "dsp::Voice::render"),
        ("_Z1fILm16ELj2EEvv", "void f<16ul, 2u>()"),
        ("_ZZNK1A1fEvENKUliE0_clEi", "A::f() const::'lambda0'(int)::operator()(int) const"),
        ("_ZN5Voice3setERKNS_5StateE", "Voice::set(Voice::State const&)"),
        ("_ZThn8_N1A1fEv", "non-virtual thunk to A::f()"),
        ("_ZTv0_n24_N1A1fEv", "virtual thunk to A::f()"),
        ("_ZTch0_h8_N1A1fEv", "covariant return thunk to A::f()"),
        ("_ZN2ns3mixITnDaLi2EEEvv", "void ns::mix<2>()"),
        ("_Z3mixITkSt14floating_pointfEvT_", "mix<...>(...)"),
        ("_ZN3OscIfE4tickEvQ14floating_pointIT_E", "Osc<float>::tick()"),
        ("_Z1fl", "f(long)"),
        ("_ZN2ns6renderEPfi", "ns::render(float*, int)"),
        ("_ZN2ns6renderEPfi.isra.0.cold", "ns::render(float*, int)"),
        ("_ZL3mixv.__uniq.1234.llvm.99", "mix()"),
        (
            "_ZNSt6vectorIiSaIiEE9push_backEOi",
            "std::vector<int, std::allocator<int>>::push_back(int&&)",
        ),
        ("_ZN3dsp3mix17h0123456789abcdefE.llvm.123", "dsp::mix"),
        ("_RNvCs1234_3dsp3mix", "dsp::mix"),
        ("i", "i"),
        ("_Zero", "_Zero"),
    ];

    #[test]
    fn names_read_as_written() {
        for (mangled, written) in NAMES {
            assert_eq!(demangle(mangled), written);
        }
    }

    #[test]
    fn a_name_that_would_never_end_is_cut_short() {
        let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWX".chars();
        let doubling = String::from_iter(digits.map(|n| format!("S0_IS{n}_S{n}_E")));
        assert!(demangle(&format!("_Z1fI1AIiEEv{doubling}")).len() < 2 * MAX_BYTES);
        // Unoptimised code takes several times the stack.
        let thread = std::thread::Builder::new().stack_size(16 << 20);
        let deep = format!("_Z1f{}i", "P".repeat(100_000));
        thread.spawn(move || assert_eq!(demangle(&deep), deep)).unwrap().join().unwrap();
    }

    #[test]
    fn property_a_damaged_name_gives_bounded_text() {
        property::check(5000, |random| {
            let mut name = random.choice(NAMES).unwrap().0.as_bytes().to_vec();
            for _ in 0..3 {
                name.insert(random.usize(..=name.len()), random.alphanumeric() as u8);
            }
            assert!(demangle(str::from_utf8(&name).unwrap()).len() <= MAX_BYTES);
        });
    }
}

//! The patterns of suppression rules and of `--realtime`.
//!
//! A pattern matches any part of a name, unless `^` ties it to the start or `$` to the end. `*`
//! stands for any text.

mod name;
#[cfg(test)]
mod tests;

pub use self::name::{abridged, bare_name, short_name, thunk_target, without_suffixes};
pub(crate) use self::name::{close_up_brackets, plain_path};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern {
    /// Without the anchors.
    body: Box<str>,
    at_start: bool,
    at_end: bool,
}

impl Pattern {
    /// A pattern for the names of functions.
    pub fn new(text: &str) -> Self {
        let pattern = Self::for_paths(text);
        // A name copied from a report must still match after a rebuild renumbers its suffix.
        let stripped = without_suffixes(&pattern.body);
        let body = if stripped.ends_with('*') { &pattern.body } else { stripped };
        Self { body: close_up_brackets(body).into(), ..pattern }
    }

    /// A pattern in which nothing is an optimiser's suffix.
    pub fn for_paths(text: &str) -> Self {
        let (at_start, text) = text.strip_prefix('^').map_or((false, text), |rest| (true, rest));
        let (at_end, text) = text.strip_suffix('$').map_or((false, text), |rest| (true, rest));
        Self { body: text.into(), at_start, at_end }
    }

    /// Whether the demangled `name` matches, whole or without its suffixes, parameters, return
    /// type or template arguments.
    pub fn matches(&self, name: &str) -> bool {
        self.matches_part(name) || self.matches_path(name)
    }

    /// Like [`matches`](Self::matches), but looks at template arguments and parameters only if the
    /// pattern spells some. `Engine::render` is not every template that takes one of its lambdas.
    pub fn matches_function_itself(&self, name: &str) -> bool {
        self.matches(name)
            && (self.body.contains(['<', '(', ' '])
                || self.matches(&abridged(bare_name(name), ""))
                || self.matches_path(name))
    }

    fn matches_path(&self, name: &str) -> bool {
        // The first tests spare most names an allocation.
        self.body.contains("::")
            && name.contains('<')
            && self.words().all(|word| name.contains(word))
            && self.matches_text(&name::plain_path(name))
    }

    fn matches_part(&self, name: &str) -> bool {
        // Each form here is a part of the name, so this rejects most names at once.
        if !self.matches_with(name, false, false) {
            return false;
        }
        let plain = without_suffixes(name);
        self.matches_text(name) || self.matches_text(plain) || {
            let bare = without_suffixes(bare_name(plain));
            self.matches_text(bare) || self.matches_text(name::without_arguments(bare))
        }
    }

    /// Whether a thread's name matches. One that the kernel may have cut short matches a pattern
    /// that starts with all of it.
    pub fn matches_thread(&self, name: &[u8]) -> bool {
        const KEPT_BYTES: usize = 15;
        let starts_with_it = |first: &str| first.as_bytes().starts_with(name);
        self.matches_text(&String::from_utf8_lossy(name))
            || (name.len() == KEPT_BYTES && self.literals().next().is_some_and(starts_with_it))
    }

    pub(crate) fn matches_text(&self, text: &str) -> bool {
        self.matches_with(text, self.at_start, self.at_end)
    }

    /// The pieces that a matching name must hold.
    pub(crate) fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.body.split(['*', ':'])
    }

    fn literals(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.body.split('*')
    }

    fn matches_with(&self, text: &str, at_start: bool, at_end: bool) -> bool {
        if self.body.is_empty() && at_end {
            return false;
        }
        if at_start && at_end && !self.body.contains('*') {
            return text == &*self.body;
        }
        let mut literals = self.literals();
        let first = if at_start { literals.next() } else { None };
        let last = if at_end { literals.next_back() } else { None };
        text.strip_prefix(first.unwrap_or(""))
            .and_then(|text| text.strip_suffix(last.unwrap_or("")))
            .and_then(|text| literals.try_fold(text, |text, part| Some(text.split_once(part)?.1)))
            .is_some()
    }
}

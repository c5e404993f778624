//! Tells a thread's own wait for work from the other waits that it makes.
//!
//! **Of the waits that recur, the one nearest the start routine is the thread's own.** A sound device
//! always is, and a relative sleep only where nothing else recurs.

#[cfg(test)]
mod tests;

/// How often a wait recurs before it is beyond doubt that it is no loop of the set-up.
const SURE_CYCLES: u32 = 64;
/// A wait that comes less often than once in so many cycles is no part of the loop.
const MOST_CYCLES_APART: u64 = 16;

/// Of two waits at the same depth, the earlier in this list is the thread's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Device,
    /// An absolute time or a timer.
    Clock,
    /// Descriptors, of which a device may be one.
    Poll,
    /// A semaphore, a futex, a condition, a signal or a packet.
    Event,
    /// A relative sleep, which drifts, and so is a violation even as the thread's own wait.
    Sleep,
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub rank: Rank,
    /// The caller's return address and stack pointer.
    pub pc: usize,
    pub sp: usize,
    /// What it waits for, where that is one thing.
    pub object: usize,
}

impl Wait {
    /// Compilers copy a call when they rotate or unroll a loop, and a loop may wait for a new object
    /// each time. Two sleeps have no object, so only their place tells them apart.
    fn is_same(&self, other: &Self) -> bool {
        (self.rank, self.sp) == (other.rank, other.sp)
            && (self.pc == other.pc || (self.object == other.object && self.rank != Rank::Sleep))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is a violation if it turns out to lie in a cycle.
    Other,
    /// It is the thread's own, but what came before it was no cycle.
    Begins,
    /// It is allowed, and ends no cycle.
    Passes,
    /// It ends the cycle that began with the stretch `since`.
    Ends { since: u64 },
}

#[derive(Clone, Copy)]
struct History {
    wait: Wait,
    /// How many frames are below it.
    depth: usize,
    /// The stretch that it last began, and the count of own waits then.
    stretch: u64,
    own_waits: u64,
    /// How often it has come since the last own wait.
    streak: u32,
    /// It came before the thread had cycles, as the wait of an outer loop does.
    came_first: bool,
    /// It recurred inside the cycles of a nearer wait.
    is_inner: bool,
}

impl History {
    fn order(&self) -> impl Ord + use<> {
        (self.wait.rank == Rank::Sleep, self.depth, self.wait.rank)
    }
}

#[derive(Default)]
pub struct Pacing {
    seen: [Option<History>; 12],
    /// In `seen`.
    own: Option<usize>,
    /// Each wait begins a stretch. The set-up is number 0.
    stretch: u64,
    /// No cycle reaches back before this stretch.
    floor: u64,
    own_waits: u64,
    /// Since the own wait last changed.
    cycles: u32,
    has_changed: bool,
}

impl Pacing {
    pub fn stretch(&self) -> u64 {
        self.stretch
    }

    pub fn own(&self) -> Option<Wait> {
        Some(self.seen[self.own?]?.wait)
    }

    /// Whether the cycles so far can no longer turn out to have been set-up.
    pub fn is_sure(&self) -> bool {
        self.own().is_some_and(|own| match own.rank {
            Rank::Device | Rank::Clock => true,
            Rank::Poll | Rank::Event => self.cycles >= SURE_CYCLES,
            Rank::Sleep => false,
        })
    }

    /// Whether the last step made another wait the thread's own.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// The thread has stopped its device, so what follows is no cycle until a wait recurs.
    pub fn pause(&mut self) {
        self.floor = self.stretch + 1;
    }

    /// `depth` counts the frames, and is only asked about a new wait.
    pub fn step(&mut self, wait: Wait, depth: impl FnOnce() -> usize) -> Outcome {
        self.stretch += 1;
        self.has_changed = false;
        let (at, before) = self.note(wait, depth);
        let since = before.map(|it| it.stretch).filter(|&since| since >= self.floor);
        let (Some(this), Some(own)) = (self.seen[at], self.own.and_then(|own| self.seen[own]))
        else {
            return if before.is_some() || wait.rank == Rank::Device {
                self.adopt(at, since)
            } else {
                Outcome::Other
            };
        };
        let is_nearer = this.order() < own.order();
        let is_in_step =
            before.is_some_and(|it| self.own_waits - it.own_waits <= MOST_CYCLES_APART);
        if self.own == Some(at) {
            self.own_wait(at, since)
        } else if own.wait.rank == Rank::Device {
            match wait.rank {
                Rank::Device | Rank::Poll if since.is_none() => Outcome::Passes,
                Rank::Device | Rank::Poll => self.own_wait(at, since),
                _ if is_nearer => self.own_wait(at, since.filter(|_| is_in_step)),
                _ => Outcome::Other,
            }
        } else if wait.rank == Rank::Device
            || (is_nearer && (is_in_step || (before.is_some() && own.wait.rank == Rank::Sleep)))
        {
            if let Some(inner) = self.own.and_then(|own| self.seen[own].as_mut()) {
                inner.is_inner = true;
            }
            self.adopt(at, since)
        } else if is_nearer && before.is_some() && this.came_first {
            self.pause();
            Outcome::Begins
        } else if this.streak >= self.streak_to_take_over(&this, &own) {
            self.adopt(at, since)
        } else {
            Outcome::Other
        }
    }

    /// A wait that keeps coming without the thread's own shows that the thread has left that loop.
    fn streak_to_take_over(&self, this: &History, own: &History) -> u32 {
        let is_in_doubt = !self.is_sure() && !this.is_inner;
        let is_mere_sleep = this.wait.rank == Rank::Sleep && own.wait.rank != Rank::Sleep;
        match (is_mere_sleep, is_in_doubt) {
            (false, true) => 2,
            (false, false) | (true, true) => SURE_CYCLES,
            (true, false) => u32::MAX,
        }
    }

    /// Returns the wait's place in `seen`, and how it was before.
    fn note(&mut self, wait: Wait, depth: impl FnOnce() -> usize) -> (usize, Option<History>) {
        let known = self.seen.iter().position(|seen| seen.is_some_and(|it| it.wait.is_same(&wait)));
        let oldest = || {
            let others = (0..self.seen.len()).filter(|&at| Some(at) != self.own);
            others.min_by_key(|&at| self.seen[at].map(|it| it.stretch)).unwrap_or(0)
        };
        let (at, before) = (known.unwrap_or_else(oldest), known.and_then(|at| self.seen[at]));
        self.seen[at] = Some(History {
            wait,
            depth: before.map_or_else(depth, |it| it.depth),
            stretch: self.stretch,
            own_waits: self.own_waits,
            streak: before
                .filter(|it| it.own_waits == self.own_waits)
                .map_or(1, |it| it.streak.saturating_add(1)),
            came_first: before.map_or(
                !self.is_sure() && self.own().is_none_or(|it| it.rank == Rank::Sleep),
                |it| it.came_first,
            ),
            is_inner: before.is_some_and(|it| it.is_inner),
        });
        (at, before)
    }

    fn adopt(&mut self, at: usize, since: Option<u64>) -> Outcome {
        (self.own, self.cycles, self.has_changed) = (Some(at), 0, true);
        self.own_wait(at, since)
    }

    fn own_wait(&mut self, at: usize, since: Option<u64>) -> Outcome {
        self.own_waits += 1;
        if let Some(seen) = &mut self.seen[at] {
            seen.own_waits = self.own_waits;
        }
        self.cycles = self.cycles.saturating_add(since.is_some().into());
        since.map_or(Outcome::Begins, |since| Outcome::Ends { since })
    }
}

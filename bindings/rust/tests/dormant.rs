//! With no runtime, marked functions mean just what unmarked ones do.

#![cfg(not(feature = "link"))]

use std::cell::RefCell;
use std::error::Error;
use std::fmt::Display;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rtsan::{blocking, no_sanitize_realtime, nonblocking};

fn finish<T>(future: impl Future<Output = T> + Send) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("still pending"),
    }
}

#[test]
#[should_panic = "needs the rtsan runtime: run `RTSAN_ENABLE=1 cargo test`"]
fn check_never_passes_without_a_runtime() {
    assert!(!rtsan::is_active());
    let _ = rtsan::check(|| ());
}

#[derive(Debug, PartialEq)]
struct Voice<T>(T);

impl<T: Display + Send + Sync + 'static> Voice<T> {
    #[nonblocking]
    fn get(&mut self) -> &mut T {
        &mut self.0
    }

    #[nonblocking]
    fn with(mut self, value: T) -> Self {
        self.0 = value;
        self
    }

    #[nonblocking]
    fn pinned(self: Pin<&mut Self>) -> &T {
        &self.into_ref().get_ref().0
    }

    #[no_sanitize_realtime]
    fn boxed(self: Box<Self>, early: bool) -> Result<Box<dyn Display>, Box<dyn Error>> {
        if early {
            return Ok(Box::new("7".parse::<u8>()?));
        }
        Ok(Box::new(format!("{}", self.0)))
    }

    #[nonblocking]
    fn opaque(self) -> Option<impl Display> {
        Some(self.0)
    }

    #[nonblocking]
    async fn either<'a>(&'a self, first: bool, other: &'a char) -> &'a dyn Display {
        if first { &self.0 } else { other }
    }

    #[nonblocking]
    #[blocking]
    async fn parse(self, text: impl AsRef<str>) -> Result<impl Display, Box<dyn Error>> {
        Ok(format!("{}{}", self.0, text.as_ref().parse::<u8>()?))
    }
}

#[test]
fn methods_keep_their_meaning() -> Result<(), Box<dyn Error>> {
    let mut voice = Voice(1).with(2);
    *voice.get() += 1;
    assert_eq!(*Pin::new(&mut voice).pinned(), 3);
    assert_eq!(finish(voice.either(true, &'x')).to_string(), "3");
    assert_eq!(finish(voice.parse("4"))?.to_string(), "34");
    assert_eq!(Box::new(Voice(5)).boxed(true)?.to_string(), "7");
    assert_eq!(Voice(6).opaque().map(|value| value.to_string()).as_deref(), Some("6"));
    Ok(())
}

#[test]
fn functions_of_every_shape_keep_their_meaning() {
    #[nonblocking]
    fn scaled<const N: usize>(block: [i32; N], gain: i32) -> impl Iterator<Item = i32> {
        block.into_iter().map(move |sample| sample * gain)
    }
    #[nonblocking]
    unsafe extern "C" fn read(from: *const i32, _: usize, mut add: i32) -> i32 {
        #![allow(clippy::let_and_return)]
        // SAFETY: the caller passes a valid pointer.
        add += unsafe { *from };
        let _scope = add;
        _scope
    }
    #[nonblocking]
    #[track_caller]
    fn line(#[cfg(any())] absent: String, #[expect(unused_variables)] unused: u8) -> u32 {
        Location::caller().line()
    }
    #[nonblocking]
    fn r#loop() -> ! {
        panic!("never returns")
    }
    trait Process {
        #[nonblocking]
        fn process(&self, (left, right): (i32, i32), &gain: &i32) -> i32 {
            (left + right) * gain
        }
    }
    impl Process for () {}
    macro_rules! generate {
        ($name:ident($parameter:ident: $type:ty) $body:block) => {
            #[nonblocking]
            fn $name($parameter: $type) -> usize $body
        };
    }
    generate!(length(text: &str) { text.len() });

    assert_eq!(scaled([1, 2], 3).sum::<i32>(), 9);
    // SAFETY: the pointer comes from a reference.
    assert_eq!(unsafe { read(&1, 0, 2) }, 3);
    assert_eq!(line(0), line!());
    assert!(std::panic::catch_unwind(|| r#loop()).is_err());
    assert_eq!(().process((1, 2), &3), 9);
    assert_eq!(length("four"), 4);
}

struct Noisy(char, Rc<RefCell<String>>);

impl Drop for Noisy {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

macro_rules! dropping {
    ($name:ident $(#[$mark:meta])?) => {
        impl Noisy {
            $(#[$mark])?
            fn $name(self, _a: Self, _: Self, (_c, _): (Self, Self), _e: Self) {
                let _local = Noisy('l', self.1.clone());
            }
        }
    };
}
dropping!(plain);
dropping!(marked #[nonblocking]);

#[test]
fn arguments_are_dropped_in_the_same_order() {
    let [plain, marked] = [Noisy::plain, Noisy::marked].map(|function| {
        let log = Rc::new(RefCell::default());
        let noisy = |name| Noisy(name, log.clone());
        function(noisy('s'), noisy('a'), noisy('b'), (noisy('c'), noisy('d')), noisy('e'));
        log.take()
    });
    assert_eq!((&*plain, &*marked), ("lecdbas", "lecdbas"));
}

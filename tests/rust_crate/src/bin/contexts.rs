//! Reports `free`, `malloc`, `calloc` and `realloc`, and nothing from outside the contexts.

use std::future::{poll_fn, Future};
use std::hint::black_box;
use std::mem::forget;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

#[rtsan::nonblocking]
fn consume(_block: Box<u8>) {}

#[rtsan::nonblocking]
async fn stream() {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    forget(black_box(Box::new(1)));
    poll_fn(|_| polls.next().unwrap()).await;
    forget(black_box(vec![0u8; 8]));
}

fn main() {
    consume(black_box(Box::new(1)));
    let mut stream = pin!(stream());
    while stream.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        println!("between polls");
    }
    let mut block = black_box(vec![1]);
    let scope = rtsan::NonblockingScope::enter();
    block.push(2);
    drop(scope);
    println!("{block:?}");
}

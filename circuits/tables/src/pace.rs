//! Lets long work be written as a plain loop, and still stop when a tick's budget is spent.
//!
//! Such work is a future that nothing wakes: whoever has a budget polls it.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
};

thread_local! {
    /// Rough nanoseconds, estimated from public sizes.
    static BUDGET: Cell<u64> = const { Cell::new(0) };
}

/// Works on `future` until it ends, has to wait, or has spent the budget.
pub fn advance<F: Future + ?Sized>(future: Pin<&mut F>, budget: &mut u64) -> Option<F::Output> {
    let outer = BUDGET.replace(*budget);
    let progress = future.poll(&mut Context::from_waker(Waker::noop()));
    *budget = BUDGET.replace(outer);
    match progress {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

#[inline(always)]
pub async fn spend(nanoseconds: usize) {
    let left = BUDGET.get().saturating_sub(nanoseconds as u64);
    BUDGET.set(left);
    if left == 0 {
        pause().await;
    }
}

/// Lends the budget to code that counts for itself, at each [`advance`] until it gives a result.
pub async fn until<T>(mut attempt: impl FnMut(&mut u64) -> Option<T>) -> T {
    poll_fn(|_| {
        let mut budget = BUDGET.get();
        let outcome = attempt(&mut budget);
        BUDGET.set(budget);
        outcome.map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

/// Goes on at the next [`advance`].
pub async fn pause() {
    let mut has_paused = false;
    until(|_| std::mem::replace(&mut has_paused, true).then_some(())).await;
}

/// For work that no tick waits for, and that waits for nothing.
pub fn at_once<T>(work: impl Future<Output = T>) -> T {
    advance(pin!(work), &mut { u64::MAX }).expect("it waits for nothing but a budget")
}

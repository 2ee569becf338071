//! Quotes. The host makes one at a time and may take for ever, so no tick waits for one.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    io,
    rc::{Rc, Weak},
    sync::mpsc,
    time::Duration,
};

use hushgate_link::PublicKey;
use hushgate_protocol::messages::Code;

use crate::{
    Platform,
    work::{Clock, Outcome, until, wait_for},
};

const DEADLINE: Duration = Duration::from_secs(10);
/// Each key's ration is one quote in this time, and it can save up `SAVED` of them.
const INTERVAL: Duration = Duration::from_millis(100);
const SAVED: u32 = 50;
pub(crate) const ADVICE: &str = "its operator can find out why with `hushgate doctor gramine`";

struct Order {
    asker: PublicKey,
    report_data: [u8; 64],
    outcome: Cell<Option<io::Result<Vec<u8>>>>,
}

type Coming = mpsc::Receiver<io::Result<Vec<u8>>>;

#[derive(Default)]
pub struct Quotes {
    pub clock: Clock,
    waiting: RefCell<Vec<Weak<Order>>>,
    /// What the host is working on. It cannot be called off, even if the asker has left.
    making: Cell<Option<(Weak<Order>, Coming)>>,
    /// When each key will have its whole ration again.
    refilled: RefCell<BTreeMap<PublicKey, Duration>>,
}

impl Quotes {
    pub async fn order(&self, asker: PublicKey, report_data: [u8; 64]) -> Outcome<Vec<u8>> {
        let order = Rc::new(Order { asker, report_data, outcome: Cell::new(None) });
        self.waiting.borrow_mut().push(Rc::downgrade(&order));
        let (deadline, failed) = (self.clock.get() + DEADLINE, |error| {
            format!("the host gave no quote ({error}); {ADVICE}")
        });
        until(|_| match order.outcome.take() {
            Some(outcome) => Some(outcome.map_err(|error| Code::Failed.because(failed(error)))),
            None if self.clock.get() < deadline => None,
            None => Some(Err(Code::Busy.because(format!(
                "busy, retry: no quote within {DEADLINE:?}. Either this key has asked for too \
                 many, or the host's quoting service is stuck, and {ADVICE}"
            )))),
        })
        .await
    }

    /// Asks until the host has given one.
    pub async fn insist(&self, asker: PublicKey, report_data: [u8; 64]) -> Vec<u8> {
        loop {
            let next_try = self.clock.get() + 2 * DEADLINE;
            match self.order(asker, report_data).await {
                Ok(quote) => return quote,
                Err(_) => wait_for(|| self.clock.get() >= next_try).await,
            }
        }
    }

    /// Starts at most one quote, and says whether one has ended.
    pub(crate) fn work(&self, platform: &dyn Platform) -> bool {
        self.waiting.borrow_mut().retain(|order| order.strong_count() > 0);
        let start = |it: Rc<Order>| (Rc::downgrade(&it), platform.quote(it.report_data));
        let Some((order, host)) = self.making.take().or_else(|| self.take_next().map(start)) else {
            return false;
        };
        let Ok(outcome) = host.try_recv() else {
            self.making.set(Some((order, host)));
            return false;
        };
        order.upgrade().inspect(|order| order.outcome.set(Some(outcome)));
        true
    }

    /// The key that has used least of its ration goes first, so a flood delays only its sender.
    fn take_next(&self) -> Option<Rc<Order>> {
        let (now, mut waiting, mut all) =
            (self.clock.get(), self.waiting.borrow_mut(), self.refilled.borrow_mut());
        let refilled = |it: &Order| all.get(&it.asker).map_or(now, |&at| at.max(now));
        let (index, order) = waiting
            .iter()
            .filter_map(Weak::upgrade)
            .enumerate()
            .min_by_key(|it| refilled(&it.1))?;
        let then = Some(refilled(&order) + INTERVAL).filter(|&at| at <= now + INTERVAL * SAVED)?;
        all.retain(|_, at| *at > now);
        all.insert(order.asker, then);
        waiting.remove(index);
        Some(order)
    }
}

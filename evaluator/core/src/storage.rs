//! The oblivious store as the rest of the core sees it: sealed byte streams, by owner and name.

pub mod objects;

use std::{
    cell::{RefCell, RefMut},
    pin::pin,
    rc::Rc,
    task::Poll,
    time::Duration,
};

use hushgate_link::{PublicKey, Ticker, random_bytes};
use hushgate_protocol::{
    manifest,
    messages::{Code, Refusal},
};
use hushgate_store::{CHUNK_BYTES, Change, Disk, Error, Geometry, ObjectId, Store};

use crate::work::{Budget, Outcome, advance};

/// To read, decrypt, encrypt and write one block.
const BLOCK_NANOSECONDS: u128 = 4000;

/// The default is that of a deployment without a store.
#[derive(Clone, Default)]
pub struct Storage(Option<Rc<RefCell<Ticking>>>);

struct Ticking {
    store: Store,
    disk: Box<dyn Disk>,
    ticker: Ticker,
    /// That of `ticker`.
    period: Duration,
    fault: Option<String>,
}

impl Storage {
    pub fn open(key: &[u8; 32], terms: &manifest::Store, mut disk: Box<dyn Disk>) -> Outcome<Self> {
        let geometry = Geometry::new(terms.bytes, terms.memory_bytes, terms.tick())
            .map_err(|error| Code::Invalid.because(error))?
            .with_blocks_per_tick(terms.blocks_per_tick);
        let store = Store::open(key, geometry, random_bytes(), &mut *disk)
            .map_err(|error| Code::Failed.because(error))?;
        let period = terms.idle_tick();
        let ticker = Ticker::new(period, Duration::ZERO);
        Ok(Self(Some(Rc::new(RefCell::new(Ticking { store, disk, ticker, period, fault: None })))))
    }

    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn set_period(&self, period: Duration, now: Duration) {
        let ticking = self.0.as_ref().map(|it| it.borrow_mut());
        if let Some(mut ticking) = ticking.filter(|it| it.period != period) {
            (ticking.ticker, ticking.period) = (Ticker::new(period, now), period);
        }
    }

    pub fn next_tick(&self) -> Duration {
        self.0.as_ref().map_or(Duration::MAX, |it| it.borrow().ticker.due())
    }

    /// Takes up to half of the time until the links are due. The tick's other blocks follow them.
    pub fn tick(&self, now: Duration, links_due: Duration) {
        let has_come = self.0.as_ref().is_some_and(|it| it.borrow_mut().ticker.fire(now));
        let blocks = links_due.saturating_sub(now).as_nanos() / 2 / BLOCK_NANOSECONDS;
        self.move_blocks(has_come, blocks.clamp(1, u32::MAX.into()) as u32);
    }

    /// Out of step with the clock, so only for boot.
    pub fn hurry<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            match advance(work.as_mut(), &mut { Budget::MAX }) {
                Some(outcome) => return outcome,
                None => self.move_blocks(true, u32::MAX),
            }
        }
    }

    fn move_blocks(&self, has_come: bool, most: u32) {
        let Some(ticking) = &self.0 else { return };
        let Ticking { store, disk, fault, .. } = &mut *ticking.borrow_mut();
        if let Err(error) = store.move_blocks(has_come, most, &mut **disk) {
            fault
                .get_or_insert_with(|| format!("{error}; its operator must restart the evaluator"));
        }
    }

    pub fn fault(&self) -> Option<String> {
        self.0.as_ref()?.borrow().fault.clone()
    }

    /// Jobs that need no store go on after its disk has failed.
    pub fn store(&self) -> Result<RefMut<'_, Store>, Refusal> {
        match (&self.0, self.fault()) {
            (None, _) => Err(Code::Forbidden.because(
                "this deployment has no store; send inputs with their job, \
                 or have the provider set store.size",
            )),
            (_, Some(fault)) => Err(Code::Failed.because(fault)),
            (Some(ticking), None) => Ok(RefMut::map(ticking.borrow_mut(), |it| &mut it.store)),
        }
    }

    /// Is ready once the change would survive a crash.
    pub fn settled(&self, change: &Change) -> Option<Outcome> {
        self.attempt(|_| change.poll())
    }

    pub fn attempt(
        &self,
        act: impl FnOnce(&mut Store) -> Poll<Result<(), Error>>,
    ) -> Option<Outcome> {
        match self.store().map(|mut store| act(&mut store)) {
            Ok(Poll::Pending) => None,
            Ok(Poll::Ready(outcome)) => Some(outcome.map_err(refusal)),
            Err(fault) => Some(Err(fault)),
        }
    }
}

pub fn object(owner: &PublicKey, name: &str) -> Result<ObjectId, Refusal> {
    ObjectId::new(owner.0, name).map_err(refusal)
}

pub fn refusal(error: Error) -> Refusal {
    match error {
        // How much is free would show what the others store.
        Error::Full { needed, .. } => Code::Limit.because(format!(
            "the store is full: it has no room for {} bytes; delete something, or have the store \
             enlarged",
            u64::from(needed) * CHUNK_BYTES as u64
        )),
        Error::TooManyObjects => Code::Limit.because(error),
        Error::Busy => Code::Busy.because(error),
        Error::NotFound => Code::NotFound.because(error),
        _ => Code::Failed.because(error),
    }
}

//! What an evaluator has before it is provisioned: its machine, its key and its keepers.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use hushgate_keeping::{Ask, Charter, Custody, Finding};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::messages::{Ending, Provisioned};

use crate::{
    Platform,
    quotes::Quotes,
    served::{Placements, Text},
    work::{Clock, Outcome, until},
};

pub struct Base {
    pub provider: PublicKey,
    pub platform: Rc<dyn Platform>,
    pub(crate) placements: Placements,
    pub clock: Clock,
    pub quotes: Rc<Quotes>,
    /// That of its links. An evaluator that takes over gets the key of the one before it.
    pub secret: RefCell<SecretKey>,
    /// Absent if the host names no keeper. Each restart then locks all inputs.
    pub(crate) custody: RefCell<Option<Custody>>,
    /// Nobody gets a link while it is open whether this evaluator takes over.
    pub(crate) is_listening: Cell<bool>,
    /// The provider's request, until boot takes it, and then what became of it.
    pub(crate) provided: RefCell<Option<Vec<u8>>>,
    pub(crate) booted: Cell<Option<Outcome<Provisioned>>>,
    /// When the process is to end, and why.
    pub(crate) ending: Cell<Option<(Duration, Ending)>>,
}

impl Base {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, placements: Placements) -> Self {
        let (quotes, secret) = (Rc::<Quotes>::default(), SecretKey::generate().into());
        let custody = platform.keepers().map(|(setting, pinned)| Custody::new(setting, pinned));
        let (clock, is_listening) = (quotes.clock.clone(), custody.is_none().into());
        let (custody, (provided, booted, ending)) = (custody.into(), Default::default());
        Self {
            provider,
            platform,
            placements,
            clock,
            quotes,
            secret,
            custody,
            is_listening,
            provided,
            booted,
            ending,
        }
    }

    pub fn own_key(&self) -> PublicKey {
        self.secret.borrow().public()
    }

    pub(crate) fn charter(&self, text: &Text, evaluator: PublicKey) -> Charter {
        let (measurement, platforms) = (self.platform.measurement().0, &text.manifest.attestation);
        Charter { evaluator: evaluator.0, measurement, platforms: platforms.to_text() }
    }

    pub(crate) fn with_custody<T>(&self, act: impl FnOnce(&mut Custody) -> T) -> Option<T> {
        self.custody.borrow_mut().as_mut().map(act)
    }

    /// Gives nothing if there are no keepers.
    pub(crate) async fn ask(&self, charter: &Charter, ask: Ask) -> Option<Finding> {
        self.with_custody(|custody| custody.ask(charter, ask, self.clock.get()))?;
        Some(self.finding().await)
    }

    pub(crate) async fn finding(&self) -> Finding {
        until(|_| self.with_custody(|custody| custody.finding(self.clock.get()))?).await
    }

    pub(crate) fn end(&self, ending: Ending, after: Duration) {
        self.ending.set(Some((self.clock.get() + after, ending)));
    }
}

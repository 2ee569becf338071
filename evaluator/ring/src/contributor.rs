//! An enclave that sends masked sums to the finisher, and passes on its party's questions.

use std::{
    collections::BTreeMap, convert::Infallible, net::SocketAddr, rc::Rc, sync::Arc, time::Duration,
};

use hushgate_client::{AnyRoute, Destination, ring::Standing};
use hushgate_core::{
    Server,
    ledger::{JobKey, Ledger, Seat},
    reveal::reveal_equality,
    work::{Budget, Outcome, Work, advance},
};
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    messages::{Code, Refusal},
};

use crate::{
    calls::{Body, Call},
    owner::Owner,
    session::Session,
    share::Masking,
    standing::{not_whole, patience},
};

const REDIAL_AFTER: Duration = Duration::from_secs(1);
/// Below the connections that a link may have, so that the sign of life always finds one.
const MOST_CALLS: usize = 12;

pub struct Contributor {
    pub owner: Arc<Owner>,
    pub session: Option<Rc<Session>>,
    running: Option<Work<Outcome<Infallible>>>,
    destination: Destination,
    next_dial: Duration,
    trouble: Option<String>,
    sent: BTreeMap<JobKey, Sent>,
}

/// What is left of a job whose masks are used.
struct Sent {
    /// The submission's hash, which is secret.
    rows: Hash,
    roster: Hash,
    finisher: PublicKey,
}

impl Contributor {
    pub fn new(owner: Arc<Owner>, finisher: SocketAddr, rate: u32) -> Self {
        let (session, running, next_dial, trouble, sent) = Default::default();
        let destination = Destination::evaluator(finisher, rate);
        Self { owner, session, running, destination, next_dial, trouble, sent }
    }

    /// The link starts anew, since the finisher may have moved or restarted.
    pub fn rejoin(&mut self, owner: Arc<Owner>, finisher: SocketAddr) {
        self.hang_up("its link was started anew");
        (self.owner, self.destination.endpoint) = (owner, finisher);
        (self.next_dial, self.trouble) = (Duration::ZERO, None);
    }

    pub fn standing(&self) -> Standing {
        let missing = self.session.as_ref().and_then(|it| it.missing.borrow().clone());
        Standing {
            owner: Some(self.owner.party.clone()),
            roster: self.session.as_ref().and_then(|it| Some(it.masks.borrow().as_ref()?.roster)),
            missing: missing.unwrap_or_else(|| vec![self.owner.circle.finisher.clone()]),
            trouble: self.trouble.clone(),
        }
    }

    /// Uses up the job's masks: two different sums under them would show their difference, and
    /// the same sums for another roster would be a second run. A repeat gives the same share.
    pub fn mask(
        &mut self,
        seat: &Seat,
        rows: Hash,
        ledger: &mut Ledger,
    ) -> Outcome<(Masking, Hash)> {
        let (masks, finisher) =
            (self.session.as_ref().map(|it| it.masks.borrow()), self.finisher());
        let (Some(Some(masks)), Some(finisher)) = (masks.as_deref(), finisher) else {
            return Err(not_whole(self.standing()));
        };
        let used_up =
            |how| Code::Conflict.because(format!("job {} {how}; a job runs once", seat.id));
        match self.sent.get(&seat.key) {
            Some(sent) if sent.roster != masks.roster => {
                return Err(used_up("was sent before an enclave of the ring was replaced"));
            }
            Some(sent) if !reveal_equality(&sent.rows.0, &rows.0) => {
                return Err(used_up("already has a different submission for this input"));
            }
            _ => ledger.use_ids(&seat.caller, [Hash::of(&seat.key)].into())?,
        }
        self.sent.insert(seat.key, Sent { rows, roster: masks.roster, finisher });
        Ok((Masking::new(masks, &format!("{}/{}", seat.function.name, seat.id)), masks.roster))
    }

    /// Makes a request about a job, of the finisher that has it.
    pub fn forward(&self, seat: &Seat, route: &AnyRoute, body: Body) -> Outcome<Call> {
        if self.sent.get(&seat.key).is_some_and(|sent| Some(sent.finisher) != self.finisher()) {
            return Err(
                self.finisher_is_lost(self.trouble.as_deref().unwrap_or("it has restarted"))
            );
        }
        match self.finisher().and(self.session.as_ref()).map(|it| it.link.borrow_mut()) {
            Some(mut link) if link.calls() < MOST_CALLS => Ok(link.call(route, body)),
            Some(_) => Err(Code::Busy.because("busy, retry: too many requests wait for the ring")),
            None => Err(not_whole(self.standing())),
        }
    }

    pub fn work(&mut self, core: &Rc<Server>) {
        let (now, rate) = (core.clock.get(), self.destination.rate);
        if self.session.is_none() && now >= self.next_dial {
            let session = Rc::new(Session::dial(&self.owner, self.destination, now));
            self.running =
                Some(Box::pin(session.clone().run(self.owner.clone(), core.clone(), rate)));
            self.session = Some(session);
        }
        let Some((session, running)) = self.session.as_ref().zip(self.running.as_mut()) else {
            return;
        };
        session.link.borrow_mut().work();
        let cause = match session
            .peer()
            .and_then(|_| advance(running.as_mut(), &mut { Budget::MAX }).transpose())
        {
            Err(refusal) => refusal.message,
            Ok(_) if now >= session.progressed.get() + patience(rate) => {
                "it does not answer".into()
            }
            Ok(_) => return drop(self.trouble.take_if(|_| session.finisher.get().is_some())),
        };
        self.hang_up(&cause);
        self.next_dial = now + REDIAL_AFTER;
    }

    fn finisher(&self) -> Option<PublicKey> {
        self.session.as_ref()?.finisher.get()
    }

    fn hang_up(&mut self, cause: &str) {
        self.session.take().inspect(|it| it.link.borrow().end(&self.finisher_is_lost(cause)));
        (self.running, self.trouble) = (None, Some(cause.into()));
    }

    fn finisher_is_lost(&self, cause: &str) -> Refusal {
        let finisher = &self.owner.circle.finisher;
        Code::Gone
            .because(format!("{finisher}'s enclave, which finishes the sum, is lost: {cause}"))
    }
}

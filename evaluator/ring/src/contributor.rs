//! An enclave that sends masked sums to the finisher, and passes on its party's questions.

use std::{convert::Infallible, net::SocketAddr, rc::Rc, sync::Arc, time::Duration};

use hushgate_client::{AnyRoute, Destination, ring::Standing};
use hushgate_core::{
    Server,
    ledger::{Ledger, Seat},
    reveal::reveal_equality,
    work::{Budget, Outcome, Work, advance},
};
use hushgate_link::{PublicKey, calls::Body, http::Response};
use hushgate_protocol::{Hash, messages::Code};

use crate::{
    calls::call,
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
}

/// What is left of a job whose masks are used.
struct Sent {
    /// The submission's hash, which is secret.
    rows: Hash,
    roster: Hash,
    finisher: PublicKey,
}

impl Sent {
    /// It is kept in the ledger, since the masks outlive a restart.
    fn of(seat: &Seat, ledger: &Ledger) -> Option<Self> {
        let note = ledger.note_of(&Self::name(seat))?;
        let &[rows, roster, finisher] = note.as_chunks().0 else { return None };
        Some(Self { rows: Hash(rows), roster: Hash(roster), finisher: PublicKey(finisher) })
    }

    fn name(seat: &Seat) -> String {
        format!("sent {}/{}", seat.function.name, seat.id)
    }
}

impl Contributor {
    pub fn new(owner: Arc<Owner>, finisher: SocketAddr, rate: u32) -> Self {
        let (session, running, next_dial, trouble) = Default::default();
        let destination = Destination::evaluator(finisher, rate);
        Self { owner, session, running, destination, next_dial, trouble }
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
        match Sent::of(seat, ledger) {
            Some(sent) if sent.roster != masks.roster => {
                return Err(used_up("was sent before an enclave of the ring was replaced"));
            }
            Some(sent) if !reveal_equality(&sent.rows.0, &rows.0) => {
                return Err(used_up("already has a different submission for this input"));
            }
            _ => ledger.use_ids(&seat.caller, [Hash::of(&seat.key)].into())?,
        }
        ledger.keep_note(&Sent::name(seat), &[rows.0, masks.roster.0, finisher.0].concat());
        Ok((Masking::new(masks, &format!("{}/{}", seat.function.name, seat.id)), masks.roster))
    }

    /// Makes a request about a job, of the finisher that has it.
    pub fn forward(
        &self,
        seat: &Seat,
        route: &AnyRoute,
        body: Body,
        ledger: &Ledger,
    ) -> Outcome<impl Future<Output = Outcome<Response>> + use<>> {
        if Sent::of(seat, ledger)
            .zip(self.finisher())
            .is_some_and(|(sent, now)| sent.finisher != now)
        {
            return Err(Code::Gone.because(self.finisher_is("lost", "another has taken its place")));
        }
        match self.finisher().and(self.session.as_ref()).map(|it| it.link.borrow_mut()) {
            Some(mut link) if link.calls() < MOST_CALLS => Ok(call(&mut link, route, body)),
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
        self.session
            .take()
            .inspect(|it| it.link.borrow().end(&self.finisher_is("out of reach", cause)));
        (self.running, self.trouble) = (None, Some(cause.into()));
    }

    fn finisher_is(&self, state: &str, cause: &str) -> String {
        let finisher = &self.owner.circle.finisher;
        format!("{finisher}'s enclave, which finishes the sum, is {state}: {cause}")
    }
}

//! The HTTP service: who gets a link, and what each request does.

mod certificates;
mod jobs;
mod provider;
mod quotes;
mod stored;

use hushgate_link::{
    Admission, DEFAULT_RATE, PublicKey, Refusal as NoLink,
    http::{Head, Reservation, Response, Service},
};
use hushgate_protocol::{
    messages::Code,
    route::{JobName, Route},
};

use crate::{
    Deployment, Server,
    exchange::{Begun, Exchange},
    jobs::{Jobs, Segment},
    work::memory::{self, Promise},
};

const LINKS_PER_PARTY: u8 = 32;
const LINKS_PER_MEMBER: u8 = 2;
const CONNECTIONS_PER_LINK: usize = 16;
const CONNECTIONS_PER_MEMBERS_LINK: usize = 4;

impl Server {
    /// The terms of a named party's links. Parties are few, and members must not lock them out.
    pub fn assured_admission(rate: u32) -> Admission {
        Admission {
            rate,
            links_for_key: LINKS_PER_PARTY,
            links_in_all: usize::MAX,
            connections: CONNECTIONS_PER_LINK,
        }
    }

    /// Begins a request that the holder of the key `peer` has made.
    pub fn route(&mut self, peer: PublicKey, head: &Head) -> Begun<Self> {
        let route = Route::parse(&head.method, &head.target)
            .map_err(|cause| Code::Invalid.because(cause))?;
        match route {
            Route::Quote { nonce } => quotes::quote(self, peer, &nonce),

            Route::Submit { job, ports, batch } => {
                self.upload(peer, head, job, &ports, batch, None)
            }
            Route::Replace { job, ports, batch, turn } => {
                self.upload(peer, head, job, &ports, batch, Some(turn))
            }
            Route::Stream { job, ports, batch, first_row } => {
                let seat = self.serving()?.seat_to_give(&peer, job)?;
                let (Deployment { jobs, quotas, .. }, place) =
                    (self.serving()?, (batch, first_row));
                Ok(Box::new(Segment::new(seat, &ports, place, head.body_bytes, jobs, quotas)?))
            }
            Route::Open { job } => jobs::start(self, &peer, job, Jobs::open),
            Route::Close { job } => jobs::start(self, &peer, job, Jobs::close),
            Route::ListJobs { function, after } => {
                jobs::list(self.serving()?, &peer, &function, &after)
            }
            Route::Certificate { job, note, wait_seconds } => {
                certificates::certificate(self, &peer, job, note, wait_seconds)
            }
            Route::JobStatus { job, wait_seconds } => jobs::status(self, &peer, job, wait_seconds),
            Route::Outputs { job, wait_seconds } => jobs::outputs(self, &peer, job, wait_seconds),
            Route::Cancel { job } => jobs::cancel(self.serving()?, &peer, job),

            Route::SubmitStored { job, input, batch } => {
                stored::submit(self.serving()?, &peer, job, input, batch, None, head)
            }
            Route::ReplaceStored { job, input, batch, turn } => {
                stored::submit(self.serving()?, &peer, job, input, batch, Some(turn), head)
            }
            Route::ListInputs => stored::list(self.serving()?, &peer),
            Route::PutInput { input, version } => {
                let subject = (peer, input.clone());
                self.unfinished.end(&subject);
                let upload = stored::put(self.serving()?, &peer, input, version, head)?;
                Ok(self.unfinished.track(subject, upload))
            }
            Route::DeleteInput { input } => {
                self.unfinished.end(&(peer, input.clone()));
                stored::delete(self.serving()?, &peer, &input)
            }
            Route::Grant { input } => stored::grant(self.serving()?, &peer, input, head),
            Route::Revoke { input } => stored::revoke(self.serving()?, &peer, input, head),

            _ if peer != self.provider => {
                Err(Code::Forbidden.because("only the provider may do this"))
            }
            Route::Provision => provider::provision(self, head),
            Route::Status => provider::status(self),
            Route::Stop => provider::stop(self),
            Route::ListMembers { group } => provider::list_members(self.serving()?, &group),
            Route::AddMembers { group } => provider::add_members(group, head),
            Route::RemoveMembers { group } => provider::remove_members(group, head),
        }
    }

    fn upload(
        &mut self,
        peer: PublicKey,
        head: &Head,
        job: JobName,
        ports: &[String],
        batch: Option<u64>,
        turn: Option<u64>,
    ) -> Begun<Self> {
        // The repeat of a cut replacement has a new turn, and must still get its room.
        let subject = (peer, format!("{job:?} {ports:?}"));
        let begin = |server: &mut Self| -> Begun<Self> {
            let deployment = server.serving()?;
            let seat = deployment.seat_to_give(&peer, job.clone())?;
            Ok(Box::new(deployment.upload(seat, ports, batch, turn, head.body_bytes)?))
        };
        // Two clients may send the same at once, so the earlier gives way only for room.
        let upload = begin(self).or_else(|_| {
            self.unfinished.end(&subject);
            begin(self)
        })?;
        Ok(self.unfinished.track(subject, upload))
    }
}

impl Service for Server {
    type Exchange = Box<dyn Exchange<Self>>;

    fn admit(&self, peer: &PublicKey) -> Result<Admission, NoLink> {
        let assured = Self::assured_admission;
        let Some(Deployment { manifest, callers, .. }) = self.deployment() else {
            return (*peer == self.provider)
                .then(|| assured(DEFAULT_RATE))
                .ok_or(NoLink::Unprovisioned);
        };
        match callers.identify(peer) {
            Some(caller) if caller.is_member && *peer != self.provider => Ok(Admission {
                rate: manifest.rate(&caller.role),
                links_for_key: LINKS_PER_MEMBER,
                links_in_all: manifest.limits.links as usize,
                connections: CONNECTIONS_PER_MEMBERS_LINK,
            }),
            Some(caller) => Ok(assured(manifest.rate(&caller.role))),
            None if *peer == self.provider => Ok(assured(manifest.network.packets_per_second)),
            None => Err(NoLink::Stranger),
        }
    }

    fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let bytes = bytes as u64;
        (memory::spare(&*self.platform) >= bytes).then(|| Box::new(Promise::new(bytes)) as _)
    }

    fn begin(&mut self, peer: &PublicKey, head: &Head) -> Result<Self::Exchange, Response> {
        Ok(self.route(*peer, head)?)
    }

    fn receive(&mut self, exchange: &mut Self::Exchange, bytes: &[u8]) -> usize {
        exchange.receive(bytes)
    }

    fn respond(&mut self, exchange: &mut Self::Exchange) -> Option<Response> {
        exchange.respond(self).unwrap_or_else(|refusal| Some(refusal.into()))
    }

    fn delivered(&mut self, mut exchange: Self::Exchange) {
        exchange.delivered(self);
    }
}

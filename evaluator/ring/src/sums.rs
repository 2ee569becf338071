//! One party's sums on their way: through its own enclave, and into the finisher's job.

use std::{rc::Rc, time::Duration};

use ::ring::digest::{Context, SHA256};
use hushgate_client::ring;
use hushgate_core::{
    ledger::Seat,
    program::{Content, Part, Totals},
    request::Request,
    work::{Outcome, until, wait_for},
};
use hushgate_link::http::Response;
use hushgate_protocol::{Hash, messages::Code, require, route::JobName};

use crate::{Station, placement::sums_on_ring, share::Unpacking, standing::not_whole};

/// How long summed rows wait for enclaves that are still attesting each other.
const GRACE: Duration = Duration::from_secs(3);
const BYTES_AT_ONCE: u64 = 4096;

impl Station {
    /// Masks a party's summed rows in its own enclave, and sends them to the finisher.
    pub(crate) async fn contribute(
        &self,
        seat: &Seat,
        job: JobName,
        summed: Part,
    ) -> Outcome<Response> {
        let (core, deadline) = (&self.core, self.core.clock.get() + GRACE);
        wait_for(|| self.ring.borrow().standing().roster.is_some() || core.clock.get() >= deadline)
            .await;
        let Content::Sums(totals) = summed.content else {
            return Err(Code::Failed.because("the rows were not summed"));
        };
        // The same bytes mean something else for ports in another order, or under other terms.
        let ports = summed.ports.iter().flat_map(|port| port.to_le_bytes());
        let rows = Hash::of(&Vec::from_iter(
            summed.hash.0.into_iter().chain(seat.function.hash.0).chain(ports),
        ));
        let (masking, roster) =
            self.contributor()?.mask(seat, rows, &mut core.serving()?.ledger())?;
        let share = core.scheduler.spawn(masking.of(Rc::unwrap_or_clone(totals))).join().await;
        // Or a clone could put other sums under the same masks.
        core.kept(None).await;
        let job = JobName { terms: Some(seat.function.hash), ..job };
        let route = ring::Request::Share { job, roster }.into();
        let reply = self.contributor()?.forward(seat, &route, share, &core.serving()?.ledger())?;
        reply.await
    }

    /// A share becomes its party's part of the finisher's job.
    pub(crate) async fn take_share(
        &self,
        seat: &Seat,
        roster: Hash,
        request: &Request,
    ) -> Outcome<Response> {
        let sums = sums_on_ring(&seat.function).filter(|it| Unpacking::bytes(it) == request.length);
        let sums =
            sums.ok_or_else(|| Code::Invalid.because("this is no share of that function"))?;
        let charge =
            self.core.serving()?.ledger().quotas.hold(&seat.caller, Totals::held_bytes(sums))?;
        let (mut share, mut digest, mut bytes) =
            (Unpacking::new(sums), Context::new(&SHA256), Vec::new());
        for start in (0..request.length).step_by(BYTES_AT_ONCE as usize) {
            let length = BYTES_AT_ONCE.min(request.length - start) as usize;
            until(|budget| request.fill(&mut bytes, length, budget).then_some(())).await;
            digest.update(&bytes);
            share.receive(&bytes);
            bytes.clear();
        }
        let standing = self.ring.borrow().standing();
        standing.roster.ok_or_else(|| not_whole(standing.clone()))?;
        let cause = standing.trouble.as_deref().unwrap_or("an enclave was replaced");
        require!(standing.roster == Some(roster), Gone, "job {} has failed: {cause}", seat.id);
        let (content, hash) = (Content::Sums(share.totals.into()), digest.finish().into());
        let ports = seat.function.resolve(&seat.caller.role, &[])?;
        let part = Part { content, hash, charge, ..Part::new(&seat.caller, ports, 1, None) };
        self.core.decide(seat, |ledger, seat| ledger.submit(seat, part)).await
    }
}

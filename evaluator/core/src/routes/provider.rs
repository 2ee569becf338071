//! The provider's requests.

use std::{rc::Rc, time::Duration};

use hushgate_link::{PublicKey, http::Response};
use hushgate_protocol::{
    messages::{self, MEMBERS_PER_REQUEST, Provisioned, Provisioning, Status},
    require,
};

use crate::{
    Server,
    boot::boot,
    ledger::Ledger,
    request::{Request, done},
    work::{Outcome, until},
};

/// How long a stopping evaluator waits for its answer to arrive.
const FAREWELL: Duration = Duration::from_secs(2);

impl Server {
    pub(super) async fn provision(&self, request: &Request) -> Outcome<Response> {
        self.check_unprovisioned()?;
        let body = request.at_most(Provisioning::MAX_BYTES).await?;
        self.check_unprovisioned()?;
        let booting =
            boot(body, self.provider, self.platform.clone(), self.placements, self.clock.clone());
        self.booted.take();
        self.boot.replace(Some(self.scheduler.spawn(booting)));
        until(|_| self.booted.take()).await.map(|()| messages::json(&Provisioned::Serving))
    }

    fn check_unprovisioned(&self) -> Outcome {
        require!(
            self.boot.borrow().is_none(),
            Conflict,
            "the evaluator is being provisioned already"
        );
        require!(
            self.deployment().is_none(),
            Conflict,
            "the evaluator is already provisioned; it takes one manifest per boot"
        );
        Ok(())
    }

    pub(super) fn status(&self) -> Response {
        messages::json(&Status {
            release: env!("CARGO_PKG_VERSION").into(),
            manifest: self.manifest_hash(),
            uptime_seconds: self.clock.get().as_secs(),
            links: self.open_links.get(),
            members: self.deployment().map_or(0, |it| it.ledger().roles.members.len()),
            store_fault: self.deployment().and_then(|it| it.storage.fault()),
        })
    }

    /// Whatever was acknowledged is on disk already, so there is nothing to wait for but the
    /// answer.
    pub(super) fn stop(self: &Rc<Self>, request: &Request) -> Response {
        let server = self.clone();
        self.stops_at.set(Some(self.clock.get() + FAREWELL));
        request.afterwards(move || server.stops_at.set(Some(server.clock.get())));
        Response { wants_confirmation: true, ..done() }
    }

    pub(super) fn list_members(&self, group: &str) -> Outcome<Response> {
        let roles = &self.serving()?.ledger().roles;
        let group = roles.group(group)?;
        let members = roles.members.iter().filter(|(_, own)| **own == group);
        Ok(messages::binary(members.flat_map(|(key, _)| key.0).collect()))
    }

    pub(super) async fn change_members(
        &self,
        group: &str,
        change: fn(&mut Ledger, &str, Vec<PublicKey>) -> Outcome,
        request: &Request,
    ) -> Outcome<Response> {
        let body = request.at_most(32 * MEMBERS_PER_REQUEST).await?;
        let (keys, rest) = body.as_chunks();
        require!(rest.is_empty(), Invalid, "the body must be keys of 32 bytes each");
        change(
            &mut self.serving()?.ledger(),
            group,
            keys.iter().copied().map(PublicKey).collect(),
        )?;
        Ok(done())
    }
}

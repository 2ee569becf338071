//! The provider's requests, but for those that bring a manifest.

use std::{rc::Rc, time::Duration};

use hushgate_link::{PublicKey, http::Response};
use hushgate_protocol::{
    messages::{self, Ending, MEMBERS_PER_REQUEST, Status},
    require,
};

use crate::{
    Deployment, Server,
    boot::FAREWELL,
    ledger::{Ledger, Recorder},
    request::{Request, done},
    work::Outcome,
};

impl Server {
    pub(super) fn status(&self) -> Response {
        let (keepers, live_keepers) = self.with_custody(|it| it.voters).unwrap_or_default();
        let is_crowded = |it: &Deployment| it.ledger().recorder.iter().any(Recorder::is_crowded);
        messages::json(&Status {
            is_journal_crowded: self.deployment().is_some_and(is_crowded),
            keepers,
            live_keepers,
            release: env!("CARGO_PKG_VERSION").into(),
            manifest: self.manifest_hash(),
            uptime_seconds: self.clock.get().as_secs(),
            links: self.open_links.get(),
            members: self.deployment().map_or(0, |it| it.ledger().roles.members.len()),
            store_fault: self.deployment().and_then(|it| it.storage.fault()),
        })
    }

    /// Whatever was acknowledged is on disk already, so it waits for nothing that could hang.
    pub(super) fn stop(self: &Rc<Self>, request: &Request) -> Response {
        self.end_after(request, Ending::Stopped);
        Response { wants_confirmation: true, ..done() }
    }

    /// Ends the process once the answer has arrived.
    pub(super) fn end_after(self: &Rc<Self>, request: &Request, ending: Ending) {
        let server = self.clone();
        self.end(ending, FAREWELL);
        request.afterwards(move || server.end(ending, Duration::ZERO));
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

//! Every request comes here first. What does not concern the ring is passed on to the core.

use std::{rc::Rc, sync::Arc};

use hushgate_client::{
    AnyRoute,
    ring::{self, Greeting, MAX_MESSAGE_BYTES},
};
use hushgate_core::{
    Routes, Server,
    request::{Exchange, Request, done},
    work::{Outcome, wait_for},
};
use hushgate_link::{
    Admission, PublicKey, Refusal as NoLink,
    http::{Head, Response},
};
use hushgate_protocol::{
    messages::{self, Code},
    route::{JobName, Route},
};

use crate::{Station, owner::aside, placement::sums_on_ring, role::Role, standing::not_whole};

impl Routes for Station {
    fn server(&self) -> &Server {
        &self.core
    }

    fn admit(&self, peer: &PublicKey) -> Result<Admission, NoLink> {
        self.core.admit(peer).or_else(|refusal| {
            let ring = self.ring.borrow();
            let (party, deployment) =
                ring.sibling(peer).zip(self.core.deployment()).ok_or(refusal)?;
            Ok(Server::assured_admission(deployment.manifest().rate(party)))
        })
    }

    fn begin(self: Rc<Self>, peer: PublicKey, head: &Head) -> Outcome<Exchange> {
        let route =
            AnyRoute::parse(&head.method, &head.target).map_err(|it| Code::Invalid.because(it))?;
        let sibling = self.ring.borrow().sibling(&peer).map(String::from);
        match (sibling, route) {
            (_, AnyRoute::Core(Route::Quote { .. })) => self.core.clone().begin(peer, head),
            (Some(party), route) => self.from_a_sibling(peer, party, route, head),
            (None, AnyRoute::Ring { request }) => {
                Exchange::begin(head, |body| self.about_the_ring(peer, request, body))
            }
            (None, AnyRoute::Core(route)) => match self.job_on_ring(&route) {
                Some(job) => self.about_a_sum(peer, job, route, head),
                None => self.core.clone().begin(peer, head),
            },
        }
    }
}

impl Station {
    fn job_on_ring(&self, route: &Route) -> Option<JobName> {
        let job = match route {
            Route::Submit { job, turn: None, .. }
            | Route::JobStatus { job, .. }
            | Route::Outputs { job, .. }
            | Route::Certificate { job, .. }
            | Route::Cancel { job } => job.clone(),
            // It goes where the function's jobs are. No job has an empty ID.
            Route::ListJobs { function, .. } => {
                JobName { function: function.clone(), ..JobName::default() }
            }
            _ => return None,
        };
        sums_on_ring(&*self.core.deployment()?.function(&job.function).ok()?).map(|_| job)
    }

    /// A party's request about a job on the ring.
    fn about_a_sum(
        self: Rc<Self>,
        peer: PublicKey,
        job: JobName,
        route: Route,
        head: &Head,
    ) -> Outcome<Exchange> {
        let (seat, ring) = (self.core.serving()?.seat(&peer, job.clone())?, self.ring.borrow());
        let is_own = ring.owner() == Some(&seat.caller.role);
        match (&ring.role, route) {
            (Role::Finisher(finisher), Route::Submit { .. }) if is_own => match finisher.standing()
            {
                standing if standing.missing.is_empty() => self.core.clone().begin(peer, head),
                standing => Err(not_whole(standing)),
            },
            (Role::Contributor(_), Route::Submit { ports, batch, .. }) if is_own => {
                drop(ring);
                Exchange::begin(head, async move |request| {
                    let summed = self.core.receive(&seat, &ports, batch, None, &request).await?;
                    self.contribute(&seat, job, summed).await
                })
            }
            (Role::Contributor(contributor), route) if is_own => {
                let ledger = self.core.serving()?.ledger();
                let reply =
                    contributor.forward(&seat, &route.into(), Default::default(), &ledger)?;
                drop(ledger);
                Exchange::begin(head, |_| reply)
            }
            (Role::Finisher(_), route) if !matches!(route, Route::Submit { .. }) => {
                self.core.clone().begin(peer, head)
            }
            _ => Err(Code::Forbidden.because(format!(
                "{} runs with one enclave for each party, and this one is {}'s; \
                 a party uses the one it has joined, and any other recipient the finishing one",
                job.function,
                ring.owner().unwrap_or("nobody")
            ))),
        }
    }

    /// The requests of a party about the ring itself.
    async fn about_the_ring(
        self: Rc<Self>,
        peer: PublicKey,
        route: ring::Request,
        request: Rc<Request>,
    ) -> Outcome<Response> {
        let deployment = self.core.serving()?;
        let party = deployment.ledger().caller(&peer)?.role;
        match route {
            ring::Request::Standing => return Ok(messages::json(&self.ring.borrow().standing())),
            ring::Request::Join => {
                let body = request.at_most(MAX_MESSAGE_BYTES / 2).await?;
                self.ring.borrow_mut().join(
                    &self.core,
                    &party,
                    deployment.served().text.hash,
                    &body,
                )?;
            }
            ring::Request::Introduce => {
                let key = request.at_most(32).await?.try_into().map(PublicKey).ok();
                self.finisher()?;
                let key = key.filter(|key| {
                    *key != self.core.provider && deployment.ledger().caller(key).is_err()
                });
                let key = key.ok_or_else(|| Code::Invalid.because("that is no enclave's key"))?;
                self.finisher()?.introduce(&party, key, deployment.manifest().rate(&party))?;
                wait_for(|| self.finisher().is_ok_and(|it| it.has_noted())).await;
            }
            _ => return Err(Code::Forbidden.because("only an enclave of the ring may do this")),
        }
        self.core.safe(None).await;
        Ok(done())
    }

    /// A request of `party`'s enclave. It reaches nothing but what is listed here.
    fn from_a_sibling(
        self: Rc<Self>,
        peer: PublicKey,
        party: String,
        route: AnyRoute,
        head: &Head,
    ) -> Outcome<Exchange> {
        use ring::Request::{Credentials, Greet, Present, Share, Standing};
        if !matches!(route, AnyRoute::Ring { request: Greet { .. } | Present }) {
            self.finisher()?.hear(self.core.clock.get(), &party)?;
        }
        let key = self.core.serving()?.manifest().parties.get(&party).copied().unwrap_or_default();
        if let AnyRoute::Core(route) = &route
            && self.job_on_ring(route).is_some()
            && !matches!(route, Route::Submit { .. })
        {
            return self.core.clone().begin(key, head);
        }
        Exchange::begin(head, async move |request| match route {
            AnyRoute::Ring { request: Greet { nonce } } => {
                let owner = self.finisher()?.owner.clone();
                let credential = owner.credential(peer, nonce, &self.core.quotes).await?;
                Ok(messages::json(&Greeting {
                    credential,
                    challenge: self.finisher()?.challenge(&party),
                }))
            }
            AnyRoute::Ring { request: Present } => self.verify(peer, party, &request).await,
            AnyRoute::Ring { request: Standing } => {
                Ok(messages::json(&self.finisher()?.standing()))
            }
            AnyRoute::Ring { request: Credentials } => Ok(self.finisher()?.credentials()),
            AnyRoute::Ring { request: Share { job, roster } } => {
                self.take_share(&self.core.serving()?.seat(&key, job)?, roster, &request).await
            }
            _ => Err(Code::Forbidden.because("an enclave of the ring may not do this")),
        })
    }

    async fn verify(&self, peer: PublicKey, party: String, request: &Request) -> Outcome<Response> {
        let body = Arc::new(request.at_most(MAX_MESSAGE_BYTES).await?);
        // Only once the request is whole, so that an unfinished one holds up nobody.
        let place = self.turns.borrow_mut().join();
        wait_for(|| self.turns.borrow_mut().take_turn(&place)).await;
        let (owner, text, now) =
            (self.finisher()?.owner.clone(), body.clone(), self.core.clock.get());
        let asked = (peer, self.finisher()?.challenge(&party));
        let proof = aside(&*self.core.platform, move || {
            let credential = serde_json::from_slice(&text).map_err(|error| {
                Code::Invalid.because(format!("this is no credential: {error}"))
            })?;
            owner.verify_peer(now, &party, &credential, asked)
        })
        .await?;
        self.finisher()?.admit(self.core.clock.get(), &proof, body);
        Ok(done())
    }
}

//! Every request comes here first. What does not concern the ring is passed on to the core.

use std::{rc::Rc, sync::Arc};

use hushgate_client::{
    AnyRoute,
    ring::{Greeting, MAX_MESSAGE_BYTES, Request},
    verifier::Attested,
};
use hushgate_core::{
    Server,
    exchange::{Begun, Exchange, done, ready, with_body},
    quotes::Order,
    work::Step,
};
use hushgate_link::{
    Admission, PublicKey, Refusal as NoLink,
    http::{Head, Reservation, Response, Service},
};
use hushgate_protocol::{
    Hash,
    messages::{self, Code},
    route::{JobName, Route},
};

use crate::{
    Station,
    calls::Call,
    kind::sums_on_ring,
    owner::{Aside, aside},
    role::Role,
    standing::not_whole,
    sums::{Contributing, Receiving},
};

impl Service for Station {
    type Exchange = Box<dyn Exchange<Self>>;

    fn admit(&self, peer: &PublicKey) -> Result<Admission, NoLink> {
        self.core.admit(peer).or_else(|refusal| {
            let (party, deployment) =
                self.ring.sibling(peer).zip(self.core.deployment()).ok_or(refusal)?;
            Ok(Server::assured_admission(deployment.manifest.rate(party)))
        })
    }

    fn reserve(&self, bytes: usize) -> Option<Reservation> {
        self.core.reserve(bytes)
    }

    fn begin(&mut self, peer: &PublicKey, head: &Head) -> Result<Self::Exchange, Response> {
        Ok(route(self, *peer, head)?)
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

fn route(station: &mut Station, peer: PublicKey, head: &Head) -> Begun<Station> {
    let route =
        AnyRoute::parse(&head.method, &head.target).map_err(|it| Code::Invalid.because(it))?;
    match (station.ring.sibling(&peer).map(String::from), route) {
        (_, AnyRoute::Core(Route::Quote { .. })) => to_the_core(station, peer, head),
        (Some(party), route) => from_a_sibling(station, peer, party, route, head),
        (None, AnyRoute::Ring { request }) => about_the_ring(station, peer, request, head),
        (None, AnyRoute::Core(route)) => match job_on_ring(station, &route) {
            Some(job) => about_a_sum(station, peer, job, route, head),
            None => to_the_core(station, peer, head),
        },
    }
}

/// Makes the request of the core, in the name of `key`.
fn to_the_core(station: &mut Station, key: PublicKey, head: &Head) -> Begun<Station> {
    struct Passed(Box<dyn Exchange<Server>>);

    impl Exchange<Station> for Passed {
        fn receive(&mut self, bytes: &[u8]) -> usize {
            self.0.receive(bytes)
        }

        fn respond(&mut self, station: &mut Station) -> Step<Response> {
            self.0.respond(&mut station.core)
        }

        fn delivered(&mut self, station: &mut Station) {
            self.0.delivered(&mut station.core);
        }
    }

    Ok(Box::new(Passed(station.core.route(key, head)?)))
}

fn job_on_ring(station: &Station, route: &Route) -> Option<JobName> {
    let job = match route {
        Route::Submit { job, .. }
        | Route::JobStatus { job, .. }
        | Route::Outputs { job, .. }
        | Route::Certificate { job, .. }
        | Route::Cancel { job } => job.clone(),
        // It goes where the function's jobs are. No job has an empty ID.
        Route::ListJobs { function, .. } => {
            JobName { function: function.clone(), id: String::new(), member: None }
        }
        _ => return None,
    };
    sums_on_ring(&station.core.deployment()?.manifest, &job.function).map(|_| job)
}

/// A party's request about a job on the ring.
fn about_a_sum(
    station: &mut Station,
    peer: PublicKey,
    job: JobName,
    route: Route,
    head: &Head,
) -> Begun<Station> {
    let deployment = station.core.serving()?;
    let seat = deployment.seat(&peer, job.clone())?;
    let is_own = station.ring.owner() == Some(&seat.caller.role);
    match (&mut station.ring.role, &route) {
        (Role::Finisher(finisher), Route::Submit { .. }) if is_own => match finisher.standing() {
            standing if standing.missing.is_empty() => to_the_core(station, peer, head),
            standing => Err(not_whole(standing)),
        },
        (Role::Contributor(_), Route::Submit { ports, batch, .. }) if is_own => {
            let upload = deployment.upload(seat, ports, *batch, None, head.body_bytes)?;
            Ok(Box::new(Contributing::new(job, upload)))
        }
        (Role::Contributor(contributor), _) if is_own => {
            Ok(Box::new(contributor.forward(&seat, &route.into(), Default::default())?))
        }
        (Role::Finisher(_), _) if !matches!(route, Route::Submit { .. }) => {
            to_the_core(station, peer, head)
        }
        _ => Err(Code::Forbidden.because(format!(
            "{} runs with one enclave for each party, and this one is {}'s; \
             a party uses the one it has joined, and any other recipient the finishing one",
            job.function,
            station.ring.owner().unwrap_or("nobody")
        ))),
    }
}

/// The requests of a party about the ring itself.
fn about_the_ring(
    station: &mut Station,
    peer: PublicKey,
    request: Request,
    head: &Head,
) -> Begun<Station> {
    let party = station.core.serving()?.caller(&peer)?.role;
    match request {
        Request::Standing => ready(messages::json(&station.ring.standing())),
        Request::Join => {
            with_body(head, MAX_MESSAGE_BYTES / 2, move |station: &mut Station, body| {
                let now = station.core.now;
                station
                    .ring
                    .join(now, station.core.serving()?, &party, body)
                    .and_then(|()| ready(done()))
            })
        }
        Request::Introduce => with_body(head, 32, move |station: &mut Station, body| {
            let provider = station.core.provider;
            let (deployment, finisher) = station.as_finisher()?;
            let key = body.try_into().map(PublicKey).ok();
            let key = key.filter(|key| *key != provider && deployment.caller(key).is_err());
            let key = key.ok_or_else(|| Code::Invalid.because("that is no enclave's key"))?;
            finisher.introduce(&party, key, deployment.manifest.rate(&party))?;
            ready(done())
        }),
        _ => Err(Code::Forbidden.because("only an enclave of the ring may do this")),
    }
}

/// A request of `party`'s enclave. It reaches nothing but what is listed here.
fn from_a_sibling(
    station: &mut Station,
    peer: PublicKey,
    party: String,
    route: AnyRoute,
    head: &Head,
) -> Begun<Station> {
    let may_pass = matches!(&route, AnyRoute::Core(route)
        if job_on_ring(station, route).is_some() && !matches!(route, Route::Submit { .. }));
    let now = station.core.now;
    let (deployment, finisher) = station.as_finisher()?;
    let request = if let AnyRoute::Ring { request } = route { Some(request) } else { None };
    if !matches!(request, Some(Request::Greet { .. } | Request::Present)) {
        finisher.hear(now, &party)?;
    }
    let key = deployment.manifest.parties[&party];
    match request {
        Some(Request::Greet { nonce }) => greet(station, peer, party, nonce),
        Some(Request::Present) => present(peer, party, head),
        Some(Request::Standing) => ready(messages::json(&finisher.standing())),
        Some(Request::Credentials) => ready(finisher.credentials()),
        Some(Request::Share { job, roster }) => {
            Receiving::begin(deployment, deployment.seat(&key, job)?, roster, head)
        }
        None if may_pass => to_the_core(station, key, head),
        _ => Err(Code::Forbidden.because("an enclave of the ring may not do this")),
    }
}

fn greet(station: &mut Station, peer: PublicKey, party: String, nonce: Hash) -> Begun<Station> {
    struct Greeter(Order, String, Hash);

    impl Exchange<Station> for Greeter {
        fn respond(&mut self, station: &mut Station) -> Step<Response> {
            let Self(order, party, nonce) = self;
            let Some(quote) = order.poll(station.core.now)? else { return Ok(None) };
            let finisher = station.as_finisher()?.1;
            let credential = finisher.owner.credential(*nonce, quote);
            Ok(Some(messages::json(&Greeting { credential, challenge: finisher.challenge(party) })))
        }
    }

    let owner = station.as_finisher()?.1.owner.clone();
    let order = owner.order_quote(station.core.now, peer, &nonce, &mut station.core.quotes);
    Ok(Box::new(Greeter(order, party, nonce)))
}

fn present(peer: PublicKey, party: String, head: &Head) -> Begun<Station> {
    struct Presenting(Aside<Attested>, Arc<Vec<u8>>);

    impl Exchange<Station> for Presenting {
        fn respond(&mut self, station: &mut Station) -> Step<Response> {
            let (Some(proof), now) = (self.0.poll()?, station.core.now) else { return Ok(None) };
            station.as_finisher()?.1.admit(now, &proof, self.1.clone());
            Ok(Some(done()))
        }
    }

    let check = move |station: &mut Station, body: Arc<Vec<u8>>| -> Begun<Station> {
        let now = station.core.now;
        let (deployment, finisher) = station.as_finisher()?;
        let (owner, text) = (finisher.owner.clone(), body.clone());
        let asked = (peer, finisher.challenge(&party));
        let outcome = aside(&*deployment.platform, move || {
            let credential = serde_json::from_slice(&text).map_err(|error| {
                Code::Invalid.because(format!("this is no credential: {error}"))
            })?;
            owner.verify_peer(now, &party, &credential, asked)
        });
        Ok(Box::new(Presenting(outcome, body)))
    };
    with_body(head, MAX_MESSAGE_BYTES, move |_: &mut Station, body| {
        let body = Arc::new(body.to_vec());
        in_turn(move |station| check(station, body))
    })
}

/// Waits for a turn, and then goes on as the exchange that `slow` gives.
fn in_turn(slow: impl FnOnce(&mut Station) -> Begun<Station> + 'static) -> Begun<Station> {
    struct Queuing<F> {
        slow: Option<F>,
        /// Taken only once the request is whole, so that an unfinished one holds up nobody.
        place: Option<Rc<()>>,
        next: Box<dyn Exchange<Station>>,
    }

    impl<F: FnOnce(&mut Station) -> Begun<Station>> Exchange<Station> for Queuing<F> {
        fn respond(&mut self, station: &mut Station) -> Step<Response> {
            let place = self.place.get_or_insert_with(|| station.turns.join());
            if let Some(slow) = self.slow.take_if(|_| station.turns.take_turn(place)) {
                self.next = slow(station)?;
            }
            self.next.respond(station)
        }
    }

    Ok(Box::new(Queuing { slow: Some(slow), place: None, next: Box::new(None) }))
}

impl Exchange<Station> for Call {
    fn respond(&mut self, _: &mut Station) -> Step<Response> {
        self.poll()
    }
}

//! The provider's requests.

use std::time::Duration;

use hushgate_link::{
    PublicKey,
    http::{Head, Response},
};
use hushgate_protocol::messages::{
    self, Code, MEMBERS_PER_REQUEST, Provisioned, Provisioning, Refusal, Status,
};

use super::{Begun, Exchange, Routes, State, done, ready, with_body};
use crate::{boot::Boot, deployment::Deployment, roster::Roster, scheduler::Step};

/// How long a stopping evaluator waits for its answer to arrive.
const FAREWELL: Duration = Duration::from_secs(2);

pub fn provision(routes: &Routes, head: &Head) -> Begun {
    check_unprovisioned(routes)?;
    with_body(head, Provisioning::MAX_BYTES, |routes, body| {
        check_unprovisioned(routes)?;
        let boot = Boot::new(&Provisioning::decode(body)?, &routes.provider, &routes.platform)?;
        routes.state = State::Booting(Box::new(boot));
        Ok(Box::new(Booting))
    })
}

fn check_unprovisioned(routes: &Routes) -> Result<(), Refusal> {
    match routes.state {
        State::Unprovisioned(_) => Ok(()),
        State::Booting(_) => {
            Err(Code::Conflict.because("the evaluator is being provisioned already"))
        }
        State::Serving(_) => Err(Code::Conflict
            .because("the evaluator is already provisioned; it takes one manifest per boot")),
    }
}

struct Booting;

impl Exchange for Booting {
    fn respond(&mut self, routes: &mut Routes) -> Step<Response> {
        match &routes.state {
            State::Unprovisioned(Some(failure)) => Err(failure.clone()),
            State::Serving(_) => Ok(Some(messages::json(&Provisioned::Serving))),
            _ => Ok(None),
        }
    }
}

pub fn status(routes: &Routes) -> Begun {
    let deployment = routes.deployment();
    ready(messages::json(&Status {
        release: env!("CARGO_PKG_VERSION").into(),
        manifest: routes.manifest_hash(),
        uptime_seconds: routes.now.as_secs(),
        links: routes.links,
        members: deployment.map_or(0, |it| it.roster.member_count()),
        store_fault: deployment.and_then(|it| it.storage.fault()),
    }))
}

/// Whatever was acknowledged is on disk already, so there is nothing to wait for but the answer.
pub fn stop(routes: &mut Routes) -> Begun {
    struct Stopping;

    impl Exchange for Stopping {
        fn respond(&mut self, _: &mut Routes) -> Step<Response> {
            Ok(Some(Response { wants_receipt: true, ..done() }))
        }

        fn delivered(&mut self, routes: &mut Routes) {
            routes.stops_at = Some(routes.now);
        }
    }

    routes.stops_at = Some(routes.now + FAREWELL);
    Ok(Box::new(Stopping))
}

pub fn list_members(deployment: &Deployment, group: &str) -> Begun {
    ready(messages::binary(deployment.roster.members(group)?.flat_map(|key| key.0).collect()))
}

pub fn add_members(group: String, head: &Head) -> Begun {
    change_members(head, move |roster, keys| roster.add(&group, keys))
}

pub fn remove_members(group: String, head: &Head) -> Begun {
    change_members(head, move |roster, keys| roster.remove(&group, keys))
}

fn change_members(
    head: &Head,
    change: impl FnOnce(&mut Roster, &[PublicKey]) -> Result<(), Refusal> + 'static,
) -> Begun {
    with_body(head, 32 * MEMBERS_PER_REQUEST, |routes, body| {
        let (keys, []) = body.as_chunks() else {
            return Err(Code::Invalid.because("the body must be keys of 32 bytes each"));
        };
        change(
            &mut routes.serving()?.roster,
            &keys.iter().copied().map(PublicKey).collect::<Vec<_>>(),
        )?;
        ready(done())
    })
}

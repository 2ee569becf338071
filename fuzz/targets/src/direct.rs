//! An evaluator that takes requests without links, whose handshakes would take most of a run.
//!
//! Each part of an input is a byte for who asks, a line with the method and target, and the body.

use std::time::Duration;

use hushgate_client::AnyRoute;
use hushgate_core::{Routes, Serving};
use hushgate_link::{
    PublicKey,
    http::{Head, Response, Service},
};
use hushgate_protocol::route::Route;
use hushgate_simulation::Plan;

use crate::{SEPARATOR, parts};

const ROUND: Duration = Duration::from_millis(10);
/// A request that takes longer is dropped, as by a client that gives up.
const MOST_ROUNDS: usize = 150;

pub fn script(requests: Vec<(u8, impl Into<AnyRoute>, Vec<u8>)>) -> Vec<u8> {
    let parts = requests.into_iter().map(|(who, route, body)| {
        let (method, target) = route.into().method_and_target();
        [vec![who], format!("{method} {target}\n").into(), body].concat()
    });
    parts.collect::<Vec<_>>().join(SEPARATOR)
}

pub struct Direct<S> {
    service: Serving<S>,
    /// What its program does in a round, beside the core's work.
    end_round: fn(&S),
}

impl<S: Routes> Direct<S> {
    pub fn provisioned(service: S, end_round: fn(&S), plan: &Plan) -> Self {
        let mut evaluator = Self { service: Serving(service.into()), end_round };
        evaluator.ask(plan.keys["provider"].public(), Route::Provision, &plan.provisioning());
        evaluator
    }

    /// Makes a request that must succeed, and returns the reply.
    pub fn ask(&mut self, peer: PublicKey, route: impl Into<AnyRoute>, body: &[u8]) -> Vec<u8> {
        let (method, target) = route.into().method_and_target();
        let response = self.request(peer, method, &target, body).expect("there is an answer");
        let reply: Vec<u8> = response.body.iter().flat_map(|it| it.iter().copied()).collect();
        assert_eq!(response.status, 200, "{}", reply.escape_ascii());
        reply
    }

    /// Says whether every request of the input was accepted.
    pub fn play(&mut self, peers: &[PublicKey], input: &[u8]) -> bool {
        let mut play = |part: &[u8]| {
            let (&who, rest) = part.split_first()?;
            let (line, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')?);
            let (method, target) = str::from_utf8(line).ok()?.split_once(' ')?;
            self.request(peers[usize::from(who) % peers.len()], method, target, &body[1..])
        };
        let is_refused = |part: &&[u8]| play(part).is_none_or(|reply| reply.status != 200);
        let refused = parts(input).take(16).filter(is_refused).count();
        self.ask(self.service.0.server().provider, Route::Status, &[]);
        refused == 0
    }

    fn request(
        &mut self,
        peer: PublicKey,
        method: &str,
        target: &str,
        mut body: &[u8],
    ) -> Option<Response> {
        self.service.admit(&peer).ok()?;
        let head =
            Head { method: method.into(), target: target.into(), body_bytes: body.len() as u64 };
        let mut exchange = match self.service.begin(&peer, &head) {
            Ok(exchange) => exchange,
            Err(refusal) => return Some(refusal),
        };
        for _ in 0..MOST_ROUNDS {
            if !body.is_empty() {
                body = &body[self.service.receive(&mut exchange, body)..];
            }
            if body.is_empty()
                && let Some(response) = self.service.respond(&mut exchange)
            {
                if response.wants_confirmation {
                    self.service.delivered(exchange);
                }
                return Some(response);
            }
            let server = self.service.0.server();
            server.begin_round(server.clock.get() + ROUND);
            server.tick(server.clock.get(), Duration::MAX);
            server.work(ROUND.as_nanos() as u64);
            server.end_round(true, server.clock.get());
            (self.end_round)(&self.service.0);
        }
        None
    }
}

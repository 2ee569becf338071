//! A contributor's link to the finisher: each verifies the other, and then it follows the roster.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    convert::Infallible,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use hushgate_client::{
    Destination, Dialer,
    ring::{Credential, Greeting, Request, Standing, roster},
    verifier::Attested,
};
use hushgate_core::{
    Server,
    work::{Outcome, until, wait_for},
};
use hushgate_link::{
    PublicKey,
    calls::{Body, Calls},
    http::Response,
    random_bytes,
};
use hushgate_protocol::{
    Hash,
    messages::{self, Code},
};
use ring::hmac;
use serde::de::IgnoredAny;

use crate::{
    calls::{call, message},
    owner::{Owner, aside},
    share::Masks,
};

/// Asking for the ring's standing is also the sign of life. It takes few of the link's packets.
const TICKS_BETWEEN_QUESTIONS: u32 = 100;

pub struct Session {
    pub link: RefCell<Calls>,
    /// When it last got a step further.
    pub progressed: Cell<Duration>,
    /// Present once both ends have verified.
    pub finisher: Cell<Option<PublicKey>>,
    pub masks: RefCell<Option<Masks>>,
    pub missing: RefCell<Option<Vec<String>>>,
}

impl Session {
    pub fn dial(owner: &Owner, destination: Destination, now: Duration) -> Self {
        let link = Calls::new(Dialer::new(owner.secret.clone(), destination)).into();
        let (finisher, masks, missing) = Default::default();
        Self { link, progressed: now.into(), finisher, masks, missing }
    }

    /// The finisher's key, once the link is up.
    pub fn peer(&self) -> Outcome<Option<PublicKey>> {
        self.link.borrow().dialer.peer().map_err(|error| Code::Failed.because(error))
    }

    /// Goes on until something fails.
    pub async fn run(
        self: Rc<Self>,
        owner: Arc<Owner>,
        core: Rc<Server>,
        rate: u32,
    ) -> Outcome<Infallible> {
        let (now, platform) = (|| core.clock.get(), &*core.platform);
        let ask = async |request: Request, body| {
            self.progressed.set(now());
            let reply = call(&mut self.link.borrow_mut(), &request.into(), body);
            reply.await.inspect(|_| self.progressed.set(now()))
        };
        let (peer, nonce) = (until(|_| self.peer().transpose()).await?, Hash(random_bytes()));
        let (reply, own, then) =
            (ask(Request::Greet { nonce }, Body::new()).await?, owner.clone(), now());
        let (proof, challenge) = aside(platform, move || {
            let Greeting { credential, challenge } = message(&reply)?;
            Ok((
                own.verify_peer(then, &own.circle.finisher, &credential, (peer, nonce))?,
                challenge,
            ))
        })
        .await?;
        self.progressed.set(now());
        let credential = owner.credential(owner.enclave, challenge, &core.quotes).await?;
        message::<IgnoredAny>(&ask(Request::Present, messages::json(&credential).body).await?)?;
        self.finisher.set(Some(proof.evaluator()));
        loop {
            let Standing { roster, missing, .. } =
                message(&ask(Request::Standing, Body::new()).await?)?;
            self.missing.replace(Some(missing));
            self.masks.borrow_mut().take_if(|masks| Some(masks.roster) != roster);
            if roster.is_some() && self.masks.borrow().is_none() {
                let (reply, own, then) =
                    (ask(Request::Credentials, Body::new()).await?, owner.clone(), now());
                let finisher = proof.evaluator();
                self.masks
                    .replace(aside(platform, move || agree(&own, then, finisher, &reply)).await?);
                self.progressed.set(now());
            }
            let next = now() + Duration::from_secs(1) * TICKS_BETWEEN_QUESTIONS / rate;
            wait_for(|| now() >= next).await;
        }
    }
}

/// Verifies every other contributor for itself: the finisher's word for them counts for nothing.
fn agree(
    owner: &Owner,
    now: Duration,
    finisher: PublicKey,
    reply: &Response,
) -> Outcome<Option<Masks>> {
    let credentials: Vec<Credential> = message(reply)?;
    let mut enclaves = BTreeMap::from([
        (owner.circle.finisher.clone(), finisher),
        (owner.party.clone(), owner.enclave),
    ]);
    let mut siblings = Vec::new();
    for party in owner.circle.contributors().filter(|party| **party != owner.party) {
        let Some(credential) = credentials.iter().find(|it| it.party == *party) else {
            return Ok(None);
        };
        let proof = owner.verify(now, party, credential)?;
        enclaves.insert(party.clone(), proof.evaluator());
        siblings.push((party, proof));
    }
    let roster = roster(&enclaves);
    let pair = |(party, proof): &(&String, Attested)| {
        let key = owner.mask_key(party, proof, &roster);
        (hmac::Key::new(hmac::HMAC_SHA256, &*key), owner.party < **party)
    };
    Ok(Some(Masks { roster, pairs: siblings.iter().map(pair).collect() }))
}

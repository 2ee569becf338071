//! The core's server with a ring beside it. The routes act on this.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use hushgate_core::{Placements, Platform, Server, work::Outcome};
use hushgate_link::PublicKey;
use hushgate_protocol::messages::Code;

use crate::{
    contributor::Contributor,
    finisher::Finisher,
    role::{Ring, Role},
    turns::Queue,
};

pub struct Station {
    pub(crate) core: Rc<Server>,
    pub(crate) ring: RefCell<Ring>,
    pub(crate) turns: RefCell<Queue>,
}

impl Station {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, placements: Placements) -> Self {
        let core = Server::new(provider, platform, placements).into();
        Self { core, ring: RefCell::default(), turns: RefCell::default() }
    }

    /// The ring's share of a round, which follows the core's.
    pub fn end_round(&self) {
        self.ring.borrow_mut().work(&self.core);
        self.turns.borrow_mut().begin_round();
    }

    pub(crate) fn finisher(&self) -> Outcome<RefMut<'_, Finisher>> {
        self.core.serving()?;
        let own = RefMut::filter_map(self.ring.borrow_mut(), |ring| match &mut ring.role {
            Role::Finisher(finisher) => Some(&mut **finisher),
            _ => None,
        });
        own.map_err(|ring| {
            Code::Conflict.because(format!(
                "the enclave that was to finish is {}'s; check its address, and that the \
                 finishing party has joined first",
                ring.owner().unwrap_or("nobody")
            ))
        })
    }

    pub(crate) fn contributor(&self) -> Outcome<RefMut<'_, Contributor>> {
        let own = RefMut::filter_map(self.ring.borrow_mut(), |ring| match &mut ring.role {
            Role::Contributor(contributor) => Some(&mut **contributor),
            _ => None,
        });
        own.map_err(|_| Code::Conflict.because("this enclave contributes to no ring"))
    }
}

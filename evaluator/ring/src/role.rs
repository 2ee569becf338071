//! What this enclave is to the ring: nobody's yet, the finisher, or a contributor.

use std::rc::Rc;

use hushgate_client::ring::{Circle, Joining, Standing};
use hushgate_core::Server;
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::messages::{Code, Refusal};

use crate::{contributor::Contributor, finisher::Finisher, owner::Owner, session::Session};

pub struct Ring {
    secret: SecretKey,
    pub role: Role,
}

pub enum Role {
    /// No party has made this enclave its own.
    Vacant,
    Finisher(Box<Finisher>),
    Contributor(Box<Contributor>),
}

impl Ring {
    pub fn new(secret: SecretKey) -> Self {
        Self { secret, role: Role::Vacant }
    }

    pub fn owner(&self) -> Option<&str> {
        match &self.role {
            Role::Vacant => None,
            Role::Finisher(finisher) => Some(&finisher.owner.party),
            Role::Contributor(contributor) => Some(&contributor.owner.party),
        }
    }

    /// The first party to join owns this boot. Joining again renews the time and the collateral.
    pub fn join(&mut self, core: &Server, party: &str, body: &[u8]) -> Result<(), Refusal> {
        let deployment = core.serving()?;
        let circle = Circle::of(&deployment.manifest)
            .filter(|circle| circle.parties.iter().any(|own| own == party))
            .ok_or_else(|| Code::Forbidden.because(format!("{party} gives no rows to a ring")))?;
        if let Some(owner) = self.owner().filter(|owner| *owner != party) {
            return Err(Code::Conflict.because(format!("this enclave is {owner}'s, not {party}'s")));
        }
        let (secrets, joining) = Joining::decode(body, &circle)?;
        let (address, finishes) = (joining.finisher, circle.finisher == party);
        let owner = Owner::new(&self.secret, party, circle, secrets, joining, core)?;
        match (&mut self.role, address) {
            (Role::Finisher(finisher), _) => finisher.owner = owner,
            (role, _) if finishes => *role = Role::Finisher(Box::new(Finisher::new(owner))),
            (_, None) => return Err(Code::Invalid.because("say where the finishing enclave is")),
            (Role::Contributor(contributor), Some(address)) => contributor.rejoin(owner, address),
            (role, Some(address)) => {
                let rate = deployment.manifest.rate(party);
                *role = Role::Contributor(Box::new(Contributor::new(owner, address, rate)));
            }
        }
        Ok(())
    }

    pub fn standing(&self) -> Standing {
        match &self.role {
            Role::Vacant => Standing::default(),
            Role::Finisher(finisher) => finisher.standing(),
            Role::Contributor(contributor) => contributor.standing(),
        }
    }

    /// The party that has introduced the enclave with this key.
    pub fn sibling(&self, key: &PublicKey) -> Option<&str> {
        let Role::Finisher(finisher) = &self.role else { return None };
        finisher.party_of(key)
    }

    pub fn session(&self) -> Option<Rc<Session>> {
        let Role::Contributor(contributor) = &self.role else { return None };
        contributor.session.clone()
    }

    pub fn work(&mut self, core: &Rc<Server>) {
        match (&mut self.role, core.deployment()) {
            (Role::Contributor(contributor), _) => contributor.work(core),
            (Role::Finisher(finisher), Some(it)) => {
                finisher.work(core.clock.get(), &mut it.ledger())
            }
            _ => {}
        }
    }
}

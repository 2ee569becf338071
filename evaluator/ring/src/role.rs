//! What this enclave is to the ring: nobody's yet, the finisher, or a contributor.

use std::rc::Rc;

use hushgate_client::ring::{Circle, Joining, Standing};
use hushgate_core::Server;
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::Manifest,
    messages::{Code, Refusal},
};

use crate::{contributor::Contributor, finisher::Finisher, owner::Owner, session::Session};

const JOINING: &str = "joining";

#[derive(Default)]
pub struct Ring {
    /// The last manifest that was in force, and who was on its ring.
    seen: (Hash, Hash),
    pub role: Role,
}

#[derive(Default)]
pub enum Role {
    /// No party has made this enclave its own.
    #[default]
    Vacant,
    Finisher(Box<Finisher>),
    Contributor(Box<Contributor>),
}

impl Ring {
    pub fn owner(&self) -> Option<&str> {
        match &self.role {
            Role::Vacant => None,
            Role::Finisher(finisher) => Some(&finisher.owner.party),
            Role::Contributor(contributor) => Some(&contributor.owner.party),
        }
    }

    /// The first party to join owns this enclave. Joining again renews the time and the collateral.
    pub fn join(
        &mut self,
        core: &Server,
        party: &str,
        manifest: Hash,
        body: &[u8],
    ) -> Result<(), Refusal> {
        let deployment = core.serving()?;
        let circle = Circle::of(&deployment.manifest())
            .filter(|circle| circle.parties.iter().any(|own| own == party))
            .ok_or_else(|| Code::Forbidden.because(format!("{party} gives no rows to a ring")))?;
        if let Some(owner) = self.owner().filter(|owner| *owner != party) {
            return Err(Code::Conflict.because(format!("this enclave is {owner}'s, not {party}'s")));
        }
        let (secrets, joining) = Joining::decode(body, &circle)?;
        let (address, finishes) = (joining.finisher, circle.finisher == party);
        let owner = Owner::new(manifest, party, circle, secrets, joining, core)?;
        match (&mut self.role, address) {
            (Role::Finisher(finisher), _) => finisher.owner = owner,
            (role, _) if finishes => *role = Role::Finisher(Box::new(Finisher::new(owner))),
            (_, None) => return Err(Code::Invalid.because("say where the finishing enclave is")),
            (Role::Contributor(contributor), Some(address)) => contributor.rejoin(owner, address),
            (role, Some(address)) => {
                let rate = deployment.manifest().rate(party);
                *role = Role::Contributor(Box::new(Contributor::new(owner, address, rate)));
            }
        }
        let (ring, key) = (members(&deployment.manifest()), deployment.manifest().parties[party]);
        deployment
            .ledger()
            .keep_note(JOINING, &[&[ring.0, manifest.0, key.0].concat(), body].concat());
        Ok(())
    }

    /// Joins again after a restart. An amendment that changes who is on the ring dissolves it, since
    /// its masks would no longer cancel.
    fn follow_manifest(&mut self, core: &Server) -> Option<()> {
        let (deployment, manifest) = (core.deployment()?, core.deployment()?.manifest());
        let hash = Some(deployment.served().text.hash).filter(|it| *it != self.seen.0)?;
        let (_, before) = std::mem::replace(&mut self.seen, (hash, members(&manifest)));
        (before != self.seen.1).then(|| self.role = Role::Vacant)?;
        let note = deployment.ledger().note_of(JOINING)?;
        let (fields, body) = note.split_at_checked(96)?;
        let &[ring, joined, key] = fields.as_chunks().0 else { return None };
        let party =
            deployment.ledger().caller(&PublicKey(key)).ok().filter(|_| ring == self.seen.1.0)?;
        self.join(core, &party.role, Hash(joined), body).ok()?;
        let Role::Finisher(finisher) = &mut self.role else { return None };
        finisher.recall(&deployment.ledger(), &manifest);
        Some(())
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
        self.follow_manifest(core);
        match (&mut self.role, core.deployment()) {
            (Role::Contributor(contributor), _) => contributor.work(core),
            (Role::Finisher(finisher), Some(it)) => {
                finisher.work(core.clock.get(), &mut it.ledger())
            }
            _ => {}
        }
    }
}

fn members(manifest: &Manifest) -> Hash {
    let circle = Circle::of(manifest);
    let keys =
        Vec::from_iter(circle.iter().flat_map(|it| &it.parties).map(|it| manifest.parties[it]));
    Hash::of(format!("{circle:?} {keys:?}").as_bytes())
}

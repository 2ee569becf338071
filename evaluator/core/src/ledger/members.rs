//! The table from key to role: the manifest's parties, and the members that the provider enrols.

use std::{collections::BTreeMap, rc::Rc};

use hushgate_link::PublicKey;
use hushgate_protocol::{manifest::Manifest, messages::Code};

use crate::{quotas::Caller, work::Outcome};

#[derive(Clone, Default)]
pub struct Roles {
    parties: BTreeMap<PublicKey, Rc<str>>,
    groups: Vec<Rc<str>>,
    pub members: BTreeMap<PublicKey, Rc<str>>,
}

impl Roles {
    pub fn new(Manifest { parties, groups, .. }: &Manifest) -> Self {
        let parties = parties.iter().map(|(name, key)| (*key, name.as_str().into())).collect();
        let groups = groups.iter().map(|name| name.as_str().into()).collect();
        Self { parties, groups, members: BTreeMap::new() }
    }

    pub fn identify(&self, key: &PublicKey) -> Option<Caller> {
        let party = self.parties.get(key);
        let role = party.or_else(|| self.members.get(key))?.clone();
        Some(Caller { key: *key, role, is_member: party.is_none() })
    }

    pub fn group(&self, name: &str) -> Outcome<Rc<str>> {
        let group = self.groups.iter().find(|group| ***group == *name).cloned();
        group.ok_or_else(|| Code::NotFound.because(format!("the manifest has no group {name}")))
    }
}

//! The rules of a manifest. `build`, every party and the evaluator apply these same ones.

use std::collections::BTreeSet;

use hushgate_link::RATES;

use super::{
    Function, Kind, Manifest, row_bytes,
    rules::{MAX_ROWS, Surroundings, ensure},
};
use crate::check_name;

impl Manifest {
    pub(super) fn check(&self) -> Result<(), String> {
        let mut roles = BTreeSet::new();
        for role in self.parties.keys().chain(&self.groups) {
            check_name("a party or group", role)?;
            ensure!(roles.insert(role), "{role} names more than one party or group");
        }
        let mut keys = BTreeSet::new();
        for (name, key) in &self.parties {
            ensure!(keys.insert(key), "{name} has another party's key; each needs its own");
        }
        ensure!(!self.functions.is_empty(), "there is no function");
        for (name, function) in &self.functions {
            check_name("a function", name)?;
            self.check_function(function, &roles)
                .map_err(|cause| format!("function {name}: {cause}"))?;
        }
        for role in self.network.rates.keys() {
            ensure!(roles.contains(role), "there is a rate for {role}, who is no party or group");
        }
        for rate in self.network.rates.values().chain([&self.network.packets_per_second]) {
            let (least, most) = RATES.into_inner();
            ensure!(RATES.contains(rate), "{rate} packets a second is outside {least} to {most}");
        }
        self.store.check()?;
        ensure!(self.limits.keep_seconds < 1 << 32, "keep_seconds is over a century");
        ensure!(
            self.rings().all(|ring| Some(ring) == self.ring()),
            "all functions on a ring need the same parties, with the same one first"
        );
        self.check_replicas()?;
        self.attestation.check()
    }

    fn check_function(&self, function: &Function, roles: &BTreeSet<&String>) -> Result<(), String> {
        ensure!(!function.inputs.is_empty(), "it has no input");
        ensure!(!function.outputs.is_empty(), "it has no output");
        ensure!((1..=MAX_ROWS).contains(&function.max_rows), "max_rows must be from 1 to 2^40");
        for (side, ports) in [("input", &function.inputs), ("output", &function.outputs)] {
            let mut names = BTreeSet::new();
            for port in ports {
                let name = &port.name;
                ensure!(names.insert(name), "two {side}s are named {name}");
                ensure!(port.bits > 0, "{side} {name} has no bits");
                ensure!(!port.roles.is_empty(), "{side} {name} is assigned to nobody");
                for role in &port.roles {
                    ensure!(
                        roles.contains(role),
                        "{side} {name} names {role}, who is no party or group"
                    );
                }
            }
        }
        ensure!(
            self.store.exists() || !matches!(function.kind, Kind::Fhe(_)),
            "FHE keeps its evaluation key in the store, and there is none; leave out store.size"
        );
        let groups = self.groups.iter().filter(|group| function.involves(group)).count();
        ensure!(groups <= 1, "it may involve one group at most");
        let output_bytes = (row_bytes(&function.outputs) as u64).saturating_mul(function.max_rows);
        let (limit, name) = match groups {
            0 => (self.limits.held_bytes, "held_bytes"),
            _ => (self.limits.member_held_bytes, "member_held_bytes")
                .min((self.limits.group_held_bytes, "group_held_bytes")),
        };
        ensure!(
            output_bytes <= limit,
            "{} rows give {output_bytes} bytes of output, over the limit {name} of {limit}",
            function.max_rows
        );
        let (group, has_replicas) = (self.group_of(function), self.replicas.is_some());
        ensure!(
            !function.stream || function.is_row_wise() && !has_replicas,
            "only a row-wise function can stream, without protection and without replicas"
        );
        let (rules, has_quorum) = (function.kind.rules(), function.study.quorum.is_some());
        function.study.check(function, rules.pools_rows())?;
        rules.check(function, &Surroundings { group, has_replicas, has_quorum })?;
        function.model.map_or(Ok(()), |model| model.check(function, &function.kind))
    }
}

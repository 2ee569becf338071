//! Judges the machine behind a genuine quote, and tells whoever is refused how to go on.

use std::{collections::BTreeSet, fmt};

use dcap_qvl::{
    TcbLevel,
    policy::{PckCertFlag, QuoteClaims},
};
use serde::{Deserialize, Serialize};

use hushgate_protocol::manifest::Platforms;

use super::names::{FLAGS, STATUSES};

/// Gramine touches the host's memory only in aligned words, as these two ask of an enclave.
pub const MITIGATED: [&str; 2] = ["INTEL-SA-00615", "INTEL-SA-00657"];

/// What Intel's collateral says of one machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub status: String,
    pub advisories: Vec<String>,
    pub flags: Vec<String>,
    /// Which of Intel's assessments says so. Later ones know of more flaws.
    pub evaluation: u32,
}

/// Every reason why a machine is refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Unfit {
    pub obstacles: Vec<String>,
    /// The terms that would accept it, with their cost.
    pub remedy: String,
}

impl Platform {
    pub(super) fn of(claims: &QuoteClaims) -> Self {
        let pck = &claims.platform.pck;
        let flags = [pck.smt_enabled, pck.dynamic_platform, pck.cached_keys];
        let flags = FLAGS.iter().zip(flags).filter(|(_, it)| *it == PckCertFlag::True);
        Self {
            status: claims.tcb.status.to_string(),
            advisories: claims.tcb.advisory_ids.clone(),
            flags: flags.map(|(name, _)| name.to_string()).collect(),
            evaluation: claims.tcb.eval_data_number,
        }
    }

    /// `levels` are all the states that Intel lists for this model: what an operator can reach.
    pub(super) fn judge(&self, accepted: &Platforms, levels: &[TcbLevel]) -> Option<Unfit> {
        let mut obstacles = Vec::new();
        let levels = || levels.iter().filter(|level| level.tcb_status.to_string() != "Revoked");
        let accepts = |status: &String| {
            accepted.statuses.contains(status) && STATUSES.contains(&status.as_str())
        };
        if !accepts(&self.status) {
            let listed: Vec<_> = levels().map(|level| level.tcb_status.to_string()).collect();
            let best = STATUSES.iter().find(|it| listed.iter().any(|own| own == *it));
            let who = match (listed.iter().any(accepts), best) {
                (false, Some(best)) => format!(
                    "No update or setting gives one of those: the best that Intel lists for this \
                     processor is {best}"
                ),
                _ => format!("The operator can mend that, {UPDATE}"),
            };
            let (status, only) = (&self.status, list(&accepted.statuses));
            obstacles
                .push(format!("The status is {status}, and accepted are only: {only}. {who}."));
        }
        for flag in self.flags.iter().filter(|flag| !accepted.flags.contains(flag)) {
            obstacles.push(format!("The flag {flag} is not accepted. {}.", about_flag(flag).0));
        }
        let is_refused = |id: &&String| match accepted.advisories.as_deref() {
            Some([]) => true,
            listed => !listed.unwrap_or_default().contains(id) && !MITIGATED.contains(&id.as_str()),
        };
        for id in self.advisories.iter().filter(is_refused) {
            obstacles.push(format!(
                "The advisory {id} is not accepted. {}.",
                match levels().all(|level| level.advisory_ids.contains(id)) {
                    true => "Nobody can remove it: Intel lists it for every such processor".into(),
                    false => format!("The operator can remove it, {UPDATE}"),
                }
            ));
        }
        if let Some(least) = accepted.min_evaluation.filter(|&least| self.evaluation < least) {
            obstacles.push(format!(
                "The collateral is of TCB evaluation {}, and the least accepted is {least}. You \
                 can mend that, with collateral from Intel's own service or a refreshed PCCS.",
                self.evaluation
            ));
        }
        (!obstacles.is_empty()).then(|| Unfit { obstacles, remedy: self.accepting(accepted) })
    }

    /// The table of a deployment file that adds this machine to `accepted`, and what that costs.
    pub fn accepting(&self, accepted: &Platforms) -> String {
        let both = |old: &[String], new: &[String]| {
            let names: BTreeSet<_> = old.iter().chain(new).map(|it| format!("{it:?}")).collect();
            names.into_iter().collect::<Vec<_>>().join(", ")
        };
        let statuses = both(&accepted.statuses, std::slice::from_ref(&self.status));
        let flags = both(&accepted.flags, &self.flags);
        let advisories = both(accepted.advisories.as_deref().unwrap_or(&[]), &self.advisories);
        let mut costs: Vec<_> = status_cost(&self.status).into_iter().collect();
        costs.extend(self.flags.iter().map(|flag| format!("{flag}: {}.", about_flag(flag).1)));
        costs.extend(self.advisories.iter().map(|id| match MITIGATED.contains(&id.as_str()) {
            true => format!("{id}: Gramine has the mitigation that it asks of an enclave."),
            false => format!("{id}: this build does not mitigate it; read Intel's advisory."),
        }));
        if accepted.min_evaluation.is_some_and(|least| self.evaluation < least) {
            costs.push("min_evaluation: flaws that Intel has found since would go unseen.".into());
        }
        let costs: String = costs.iter().map(|cost| format!("\n# {cost}")).collect();
        format!(
            "[attestation]\nstatuses = [{statuses}]\nflags = [{flags}]\n\
             advisories = [{advisories}]\nmin_evaluation = {}\n# What accepting it costs:{}",
            self.evaluation,
            if costs.is_empty() { " nothing that Intel knows of." } else { &costs }
        )
    }
}

impl fmt::Display for Unfit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "the quote is genuine, but its machine is not accepted.\n- {}\n\
             If every party agrees, the provider can accept this machine: put this table in the \
             deployment file, build again, and provision the new manifest.\n\n{}",
            self.obstacles.join("\n- "),
            self.remedy
        )
    }
}

const UPDATE: &str = "by updating the BIOS, the microcode and Intel's SGX packages, or by the \
                      BIOS settings that Intel's advisories name";

/// Who can remove a flag, and what accepting it costs.
fn about_flag(flag: &str) -> (&'static str, &'static str) {
    match flag {
        "SMT" => (
            "The operator can turn hyper-threading off in the BIOS, and fetch the machine's \
             certificates again",
            "the host can run its own code on the enclave's cores, which helps side channels",
        ),
        "CachedKeys" => (
            "The operator can reset SGX in the BIOS, and register the machine indirectly, \
             through a PCCS",
            "Intel's registration service keeps a copy of this machine's root keys",
        ),
        _ => (
            "Intel sets it when it registers such a server; we know of no setting that clears it",
            "the host can add processors to this machine, which then share its keys",
        ),
    }
}

fn status_cost(status: &str) -> Option<String> {
    let cost = match status {
        "UpToDate" => return None,
        "SWHardeningNeeded" => "the processor has flaws that only the enclave's code can mitigate",
        _ if status.starts_with("OutOfDate") => {
            "the firmware has known flaws, and the host may be able to read every input"
        }
        _ => "the BIOS settings leave known attacks by the host open",
    };
    Some(format!("{status}: {cost}."))
}

pub(super) fn list(items: &[impl ToString]) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    if items.is_empty() { "(none)".into() } else { items.join(", ") }
}

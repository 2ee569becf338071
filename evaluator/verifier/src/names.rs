//! The names that a manifest's `attestation` terms can use. An evaluator never judges a platform.

use hushgate_protocol::{check_name, manifest::Platforms};

pub const STATUSES: [&str; 6] = [
    "UpToDate",
    "SWHardeningNeeded",
    "ConfigurationNeeded",
    "ConfigurationAndSWHardeningNeeded",
    "OutOfDate",
    "OutOfDateConfigurationNeeded",
];
pub const FLAGS: [&str; 3] = ["SMT", "DynamicPlatform", "CachedKeys"];

/// A misspelt name would accept nothing, and nobody would know why.
pub fn check_names(platforms: &Platforms) -> Result<(), String> {
    let lists =
        [(&platforms.statuses, &STATUSES[..], "status"), (&platforms.flags, &FLAGS, "flag")];
    for (given, known, what) in lists {
        if let Some(name) = given.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(format!("{name} is no platform {what}; choose from {}", known.join(", ")));
        }
    }
    for name in platforms.advisories.iter().flatten() {
        check_name("an advisory", name)?;
        if !name.starts_with("INTEL-") {
            return Err(format!("{name} is no advisory, as INTEL-SA-00615 is"));
        }
    }
    Ok(())
}

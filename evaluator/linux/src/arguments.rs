//! The command line of the evaluator, which its loader shares.

use std::{collections::BTreeMap, env, net::SocketAddr, path::PathBuf};

use hushgate_link::PublicKey;

const USAGE: &str = "usage: --provider KEY --listen ADDRESS --image PATH --store PATH";

/// The host chooses all of these, so none is trusted: a party learns the provider from the
/// manifest, and the image and the store are authenticated.
pub struct Arguments {
    pub program: PathBuf,
    pub provider: PublicKey,
    pub listen: SocketAddr,
    pub image: PathBuf,
    pub store: PathBuf,
}

impl Arguments {
    pub fn of_this_process() -> Result<Self, String> {
        let words: Vec<_> = env::args_os().collect();
        let Some((program, (pairs @ [_, _, _, _], []))) =
            words.split_first().map(|(first, rest)| (first, rest.as_chunks()))
        else {
            return Err(USAGE.into());
        };
        let options: BTreeMap<_, _> =
            pairs.iter().map(|[name, value]| (name.to_str(), value)).collect();
        let option = |name| options.get(&Some(name)).ok_or(USAGE);
        Ok(Self {
            program: program.into(),
            provider: option("--provider")?
                .to_string_lossy()
                .parse()
                .map_err(|error| format!("--provider: {error}"))?,
            listen: option("--listen")?
                .to_string_lossy()
                .parse()
                .map_err(|error| format!("--listen: {error}"))?,
            image: option("--image")?.into(),
            store: option("--store")?.into(),
        })
    }
}

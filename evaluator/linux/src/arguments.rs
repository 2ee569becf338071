//! The command lines of the evaluator, its loader and the keeper.
//!
//! The host chooses all of it, so none is trusted: a party learns the provider from the manifest,
//! the image and the store are authenticated, and keepers are attested.

use std::{
    collections::BTreeMap, env, ffi::OsString, fmt::Display, net::SocketAddr, path::PathBuf,
    str::FromStr,
};

use hushgate_link::PublicKey;

const OPTIONAL: [&str; 3] = ["--keepers", "--token", "--collateral"];

pub struct Options {
    pub program: PathBuf,
    values: BTreeMap<OsString, OsString>,
}

impl Options {
    pub fn of_this_process(usage: &str, required: &[&str]) -> Result<Self, String> {
        let words: Vec<_> = env::args_os().collect();
        let usage =
            format!("usage: {usage} [--keepers ADDRESS,...] [--token TEXT] [--collateral PATH]");
        let Some((program, (pairs, []))) = words.split_first().map(|it| (it.0, it.1.as_chunks()))
        else {
            return Err(usage);
        };
        let values =
            BTreeMap::from_iter(pairs.iter().map(|[name, value]| (name.clone(), value.clone())));
        let is_known = |name: &OsString| required.iter().chain(&OPTIONAL).any(|it| name == it);
        let is_whole = required.iter().all(|name| values.contains_key(&OsString::from(name)));
        let is_valid = is_whole && values.len() == pairs.len() && values.keys().all(is_known);
        is_valid.then(|| Self { program: program.into(), values }).ok_or(usage)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.values.get(&OsString::from(name)).map(PathBuf::from)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, String> {
        let text = self.path(name).unwrap_or_default();
        text.to_string_lossy().parse().map_err(|error| format!("{name}: {error}"))
    }

    /// Their addresses, and the token that they share.
    pub fn keepers(&self) -> Result<(Vec<SocketAddr>, String), String> {
        let list: String = self.parsed("--keepers")?;
        let addresses: Result<_, _> = list.split_terminator(',').map(str::parse).collect();
        Ok((addresses.map_err(|error| format!("--keepers: {error}"))?, self.parsed("--token")?))
    }
}

/// Those of the evaluator and its loader.
pub struct Arguments {
    pub options: Options,
    pub provider: PublicKey,
    pub listen: SocketAddr,
    pub image: PathBuf,
    pub store: PathBuf,
}

impl Arguments {
    pub fn of_this_process() -> Result<Self, String> {
        let options = Options::of_this_process(
            "--provider KEY --listen ADDRESS --image PATH --store PATH",
            &["--provider", "--listen", "--image", "--store"],
        )?;
        let [image, store] = ["--image", "--store"].map(|it| options.path(it).unwrap_or_default());
        Ok(Self {
            provider: options.parsed("--provider")?,
            listen: options.parsed("--listen")?,
            image,
            store,
            options,
        })
    }
}

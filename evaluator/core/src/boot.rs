//! From the provider's keys and manifest to a deployment. Only the provider has a link meanwhile.

mod loading;

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use hushgate_image_reader::Image;
use hushgate_link::PublicKey;
use hushgate_netlist::Port;
use hushgate_protocol::{
    Hash,
    manifest::{self, Manifest, SALT_BYTES},
    messages::{Code, Provisioning, Refusal},
};
use loading::{Loaded, Loading};

use crate::{
    Platform,
    circuit::{Circuit, Function},
    deployment::Deployment,
    homomorphic,
    scheduler::{Budget, Step, Work},
    storage::Storage,
};

/// Which circuit: one from the image, or the universal one of a private function.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Image(Hash),
    Class { function: String },
}

pub struct Boot {
    manifest: Manifest,
    hash: Hash,
    platform: Rc<dyn Platform>,
    image: Image,
    storage: Storage,
    to_load: VecDeque<Origin>,
    loading: Option<Loading>,
    loaded: BTreeMap<Origin, Loaded>,
    /// What is left of the memory for circuits. Generated code gets what their gates leave.
    memory_left: u64,
}

fn failed(cause: impl ToString) -> Refusal {
    Code::Failed.because(cause)
}

impl Boot {
    pub fn new(
        keys: &Provisioning,
        provider: &PublicKey,
        platform: &Rc<dyn Platform>,
    ) -> Result<Self, Refusal> {
        let manifest =
            Manifest::parse(keys.manifest).map_err(|error| Code::Invalid.because(error))?;
        if manifest.provider != *provider {
            return Err(Code::Invalid.because(
                "the manifest names another provider than the evaluator was started for",
            ));
        }
        let source = platform
            .open_image()
            .map_err(|error| failed(format!("the image cannot be opened: {error}")))?;
        let manifest::Image { root_hash, hash_offset } = manifest.image;
        let image = Image::open(source, root_hash.0, hash_offset, keys.disk_key).map_err(failed)?;
        let disk = platform
            .open_store()
            .map_err(|error| failed(format!("the store cannot be opened: {error}")))?;
        let origins =
            manifest.functions.iter().flat_map(|(name, function)| origins(name, function));
        Ok(Self {
            hash: Hash::of(keys.manifest),
            platform: platform.clone(),
            image,
            storage: Storage::open(keys.store_key, &manifest.store, disk)?,
            to_load: origins.collect(),
            loading: None,
            loaded: BTreeMap::new(),
            memory_left: manifest.store.circuit_memory_bytes,
            manifest,
        })
    }

    fn load(&mut self, origin: Origin, budget: &mut Budget) -> Result<(), Refusal> {
        let loading = match (&mut self.loading, &origin) {
            (Some(loading), _) => loading,
            (empty, Origin::Image(hash)) => empty.insert(Loading::from_image(&self.image, *hash)?),
            (empty, Origin::Class { function }) => {
                empty.insert(Loading::from_class(function, &self.manifest.functions[function])?)
            }
        };
        if let Some(loaded) = loading.step(&self.storage, &mut self.memory_left, budget)? {
            self.to_load.retain(|other| *other != origin);
            self.loaded.insert(origin, loaded);
            self.loading = None;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Deployment, Refusal> {
        let loaded = std::mem::take(&mut self.loaded).into_iter();
        let circuits: BTreeMap<_, _> =
            loaded.map(|(origin, it)| (origin, Rc::new(it.into_circuit()))).collect();
        let mut functions = Vec::new();
        for (name, terms) in &self.manifest.functions {
            let own: Vec<_> =
                origins(name, terms).map(|origin| circuits[&origin].clone()).collect();
            let (circuit, finish) = (own[0].clone(), own.get(1).cloned());
            if !ports_agree(&terms.evaluated(), &circuit, finish.as_deref()) {
                let cause =
                    format!("function {name}: the manifest's ports are not those of its circuit");
                return Err(Code::Invalid.because(cause));
            }
            let group = self.manifest.group_of(terms).map(String::from);
            functions.push(Function {
                name: name.clone(),
                terms: self.manifest.terms_for_one_evaluator(terms.carrier()),
                homomorphic: homomorphic::load(name, terms, &circuit, &*self.platform)?,
                group,
                circuit,
                finish,
            });
        }
        self.platform
            .confine()
            .map_err(|error| failed(format!("the evaluator cannot be confined: {error}")))?;
        Ok(Deployment::new(
            self.manifest.clone(),
            self.hash,
            functions,
            self.storage.clone(),
            self.platform.clone(),
        ))
    }
}

impl Work for Boot {
    type Output = Deployment;

    fn step(&mut self, budget: &mut Budget) -> Step<Deployment> {
        while let Some(origin) = self.to_load.front().cloned() {
            if *budget == 0 {
                return Ok(None);
            }
            self.load(origin, budget)?;
        }
        if !self
            .loaded
            .values_mut()
            .all(|loaded| loaded.generate_code(&mut self.memory_left, budget))
        {
            return Ok(None);
        }
        self.finish().map(Some)
    }
}

/// A function's circuit, then the one that finishes its statistics.
fn origins(name: &str, function: &manifest::Function) -> impl Iterator<Item = Origin> + use<> {
    let function = function.evaluated();
    let main =
        function.circuit.map_or_else(|| Origin::Class { function: name.into() }, Origin::Image);
    [main].into_iter().chain(function.statistics.as_ref().map(|it| Origin::Image(it.finish)))
}

/// Parties pack their values by the manifest's ports, so those must be the circuit's own.
fn ports_agree(terms: &manifest::Function, circuit: &Circuit, finish: Option<&Circuit>) -> bool {
    let same = |listed: &[manifest::Port], actual: &[Port]| {
        listed.iter().map(|it| it.to_netlist()).eq(actual.iter().cloned())
    };
    let widths = |ports: &[Port]| ports.iter().map(|port| u64::from(port.bits)).collect::<Vec<_>>();
    let header = &circuit.header;
    match (terms.programming(), terms.statistics.as_ref().zip(finish)) {
        (Some(last), _) => terms.inputs[last].bytes() == header.inputs[last].bytes() + SALT_BYTES,
        _ if header.programmed || !same(&terms.inputs, &header.inputs) => false,
        (_, None) => same(&terms.outputs, &header.outputs),
        (_, Some((statistics, finish))) => {
            let sums = |bits: fn(&manifest::Sum) -> u32| {
                statistics.sums.iter().map(move |sum| u64::from(sum.count) * u64::from(bits(sum)))
            };
            sums(|sum| sum.bits).eq(widths(&header.outputs))
                && sums(|sum| sum.total_bits).eq(widths(&finish.header.inputs))
                && same(&terms.outputs, &finish.header.outputs)
        }
    }
}

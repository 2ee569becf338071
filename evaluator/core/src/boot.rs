//! From the provider's keys and manifest to a deployment. Only the provider has a link meanwhile.

mod loading;

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use hushgate_image_reader::Image;
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::{self, Manifest},
    messages::{Code, Provisioning, Refusal},
};
use loading::{Loaded, Loading, failed};

use crate::{
    Deployment, Platform,
    evaluation::cover,
    jobs::Function,
    kinds::{Kinds, Origin, Recipe, Supplies},
    storage::Storage,
    work::{Budget, Step, Work},
};

pub struct Boot {
    manifest: Manifest,
    hash: Hash,
    platform: Rc<dyn Platform>,
    image: Image,
    storage: Storage,
    /// For each function: its recipe, and where in `loaded` its circuits will be.
    recipes: Vec<(Recipe, Vec<usize>)>,
    /// Each with the name of the first function that needs it.
    to_load: VecDeque<(String, Origin)>,
    loading: Option<Loading>,
    loaded: Vec<Loaded>,
    /// What is left of the memory for circuits. Generated code gets what their gates leave.
    memory_left: u64,
}

fn invalid(function: &str, cause: String) -> Refusal {
    Code::Invalid.because(format!("function {function}: {cause}"))
}

impl Boot {
    pub fn new(
        keys: &Provisioning,
        provider: &PublicKey,
        platform: &Rc<dyn Platform>,
        kinds: Kinds,
    ) -> Result<Self, Refusal> {
        let manifest =
            Manifest::parse(keys.manifest).map_err(|error| Code::Invalid.because(error))?;
        if manifest.provider != *provider {
            return Err(Code::Invalid.because(
                "the manifest names another provider than the evaluator was started for",
            ));
        }
        let (mut recipes, mut to_load, mut by_hash) =
            (Vec::new(), VecDeque::new(), BTreeMap::new());
        for (name, function) in &manifest.functions {
            let mut recipe = kinds(function).map_err(|cause| invalid(name, cause))?;
            let mut places = Vec::new();
            for origin in recipe.circuits.drain(..) {
                // Functions that have the same circuit share it.
                let place = match origin {
                    Origin::Image(hash) => *by_hash.entry(hash).or_insert(to_load.len()),
                    Origin::Made(_) => to_load.len(),
                };
                to_load.extend((place == to_load.len()).then(|| (name.clone(), origin)));
                places.push(place);
            }
            recipes.push((recipe, places));
        }
        let source = platform
            .open_image()
            .map_err(|error| failed(format!("the image cannot be opened: {error}")))?;
        let manifest::Image { root_hash, hash_offset } = manifest.image;
        let image = Image::open(source, root_hash.0, hash_offset, keys.disk_key).map_err(failed)?;
        let mut storage = Storage::default();
        if manifest.store.exists() {
            let disk = platform
                .open_store()
                .map_err(|error| failed(format!("the store cannot be opened: {error}")))?;
            storage = Storage::open(keys.store_key, &manifest.store, disk)?;
        }
        Ok(Self {
            hash: Hash::of(keys.manifest),
            platform: platform.clone(),
            image,
            storage,
            recipes,
            to_load,
            loading: None,
            loaded: Vec::new(),
            memory_left: manifest.store.circuit_memory_bytes,
            manifest,
        })
    }

    /// Works on the next circuit, and says whether there was any.
    fn load(&mut self, budget: &mut Budget) -> Result<bool, Refusal> {
        let is_between = self.loading.is_none();
        let loading = match (&mut self.loading, self.to_load.pop_front_if(|_| is_between)) {
            (Some(loading), _) => loading,
            (_, None) => return Ok(false),
            (empty, Some((_, Origin::Image(hash)))) => {
                empty.insert(Loading::from_image(&self.image, hash)?)
            }
            (empty, Some((name, Origin::Made(make)))) => {
                let netlist = make().map_err(|cause| invalid(&name, cause))?;
                empty.insert(Loading::new(format!("the circuit of {name}"), netlist.map(Ok), None))
            }
        };
        if let Some(loaded) = loading.step(&self.storage, &mut self.memory_left, budget)? {
            self.loaded.push(loaded);
            self.loading = None;
        }
        Ok(true)
    }

    fn finish(&mut self) -> Result<Deployment, Refusal> {
        let circuits: Vec<_> =
            self.loaded.drain(..).map(|it| Rc::new(it.into_circuit(&self.platform))).collect();
        let mut functions = Vec::new();
        for ((name, terms), (recipe, places)) in
            self.manifest.functions.iter().zip(self.recipes.drain(..))
        {
            let own: Vec<_> = places.into_iter().map(|place| circuits[place].clone()).collect();
            let supplies =
                Supplies { circuits: &own, image: &self.image, platform: &self.platform };
            functions.push(Function {
                name: name.clone(),
                signature: self.manifest.signature_at_one_evaluator(terms),
                group: self.manifest.group_of(terms).map(String::from),
                working_bytes: terms.working_bytes(),
                study: terms.study.clone(),
                has_replicas: self.manifest.replicas.is_some(),
                streams: terms.is_row_wise()
                    && (terms.stream || terms.givers().len() == 1)
                    && self.manifest.replicas.is_none()
                    && own.iter().all(|circuit| circuit.is_resident()),
                kind: (recipe.assemble)(supplies).map_err(|cause| invalid(name, cause))?,
            });
        }
        self.platform
            .confine()
            .map_err(|error| failed(format!("the evaluator cannot be confined: {error}")))?;
        self.platform.set_cover(cover(&circuits));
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
        while *budget > 0 && self.load(budget)? {}
        // Every circuit gets the code that it needs most before any gets a second kind.
        let is_ready = *budget > 0
            && hushgate_engine::Path::best().targets().iter().all(|&target| {
                let memory = &mut self.memory_left;
                self.loaded.iter_mut().all(|it| it.generate_code(target, memory, budget))
            });
        is_ready.then(|| self.finish()).transpose()
    }
}

//! From the provider's keys and manifest to a deployment. Only the provider has a link meanwhile.

use std::{collections::BTreeMap, rc::Rc};

use hushgate_image_reader::Image;
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::{self, Manifest, Placement},
    messages::{Code, Provisioning},
    require,
};

use crate::{
    Deployment, Platform,
    function::{Function, Runner},
    ledger::Ledger,
    program::{Loader, Program, cover},
    quotas::Quotas,
    signer::Signer,
    storage::Storage,
    work::{Clock, Outcome},
};

/// Says whether a program has a function's placement, and how that runs its jobs if not as usual.
pub type Placements = fn(&manifest::Function, &Program) -> Result<Option<Runner>, String>;

/// Those of the default evaluator. A program that is built around the core falls back on this.
pub fn plain_placements(terms: &manifest::Function, _: &Program) -> Result<Option<Runner>, String> {
    let name = match terms.placement {
        Placement::Single {} | Placement::OneTime {} => return Ok(None),
        Placement::Ring { .. } => "ring",
        Placement::Fhe { .. } => "fhe",
    };
    Err(format!(
        "this evaluator was built without the placement {name:?}; build the deployment again, and \
         start it from the new host folder"
    ))
}

pub async fn boot(
    body: Vec<u8>,
    provider: PublicKey,
    platform: Rc<dyn Platform>,
    placements: Placements,
    clock: Clock,
) -> Outcome<Deployment> {
    let failed = |what| move |error| Code::Failed.because(format!("the {what}: {error}"));
    let keys = Provisioning::decode(&body)?;
    let manifest = Manifest::parse(keys.manifest).map_err(|error| Code::Invalid.because(error))?;
    require!(
        manifest.provider == provider,
        Invalid,
        "the manifest names another provider than the evaluator was started for"
    );
    let source = platform.open_image().map_err(failed("image cannot be opened"))?;
    let manifest::Image { root_hash, hash_offset } = manifest.image;
    let image = Image::open(source, root_hash.0, hash_offset, keys.disk_key)
        .map_err(|error| Code::Failed.because(error))?;
    let mut storage = Storage::default();
    if manifest.store.exists() {
        let disk = platform.open_store().map_err(failed("store cannot be opened"))?;
        storage = Storage::open(keys.store_key, &manifest.store, disk)?;
    }
    let (memory_left, (loaded, by_hash)) =
        (manifest.store.circuit_memory_bytes, Default::default());
    let mut loader =
        Loader { platform: platform.clone(), image, storage, memory_left, loaded, by_hash };
    let mut functions = BTreeMap::new();
    for (name, listed) in &manifest.functions {
        let mut terms = listed.carrier();
        // A circuit has the plain ports, even where its jobs take ciphertexts.
        let computed = if let Placement::Fhe { .. } = listed.placement { listed } else { &terms };
        let program = Rc::new(Program::link(name, computed, &mut loader).await?);
        let runner = placements(listed, &program)
            .map_err(|it| Code::Invalid.because(format!("function {name}: {it}")))?;
        terms.max_rows /= manifest.lanes(&terms);
        let group = manifest.group_of(listed).map(String::from);
        functions.insert(
            name.clone(),
            Function { name: name.as_str().into(), terms, group, program, runner }.into(),
        );
    }
    loader.generate_code().await;
    let (quotas, signer) = (Quotas::new(&manifest, platform.clone()), Signer::generate().into());
    let ledger = Ledger::new(&manifest, quotas, clock, platform.noise_seed()).into();
    platform.confine().map_err(failed("evaluator cannot be confined"))?;
    platform.set_cover(cover(&loader.loaded));
    let (hash, storage, (running, turns)) =
        (Hash::of(keys.manifest), loader.storage, Default::default());
    Ok(Deployment { manifest, hash, storage, functions, ledger, signer, running, turns })
}

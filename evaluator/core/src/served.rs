//! One manifest with its programs. An amendment puts another in its place.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use hushgate_journal::{Blob, Change, Journal};
use hushgate_keeping::encode;
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::{self, Manifest, Placement},
    messages::Code,
    require,
};

use crate::{
    function::{Function, Functions, Runner},
    ledger::{ROOT, Root},
    program::{Circuit, Loader, Program},
    signer::Signer,
    vault::Vault,
    work::{Outcome, Pieces},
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

/// A manifest, and the bytes that have its hash.
#[derive(Clone)]
pub struct Text {
    pub manifest: Rc<Manifest>,
    pub hash: Hash,
    pub bytes: Arc<Vec<u8>>,
}

impl Text {
    pub fn parse(bytes: Vec<u8>, provider: PublicKey) -> Outcome<Self> {
        let manifest = Manifest::parse(&bytes).map_err(|error| Code::Invalid.because(error))?;
        let is_own = manifest.provider == provider;
        require!(
            is_own,
            Invalid,
            "the manifest names another provider than the evaluator was started for"
        );
        Ok(Self { manifest: manifest.into(), hash: Hash::of(&bytes), bytes: bytes.into() })
    }

    /// The evaluator's key has been on the machines that `self` accepts, and may be on no others.
    pub fn can_become(&self, next: &Self) -> bool {
        let (own, next) = (&self.manifest, &next.manifest);
        own.attestation == next.attestation && own.store.exists() == next.store.exists()
    }

    /// The functions that `next` changes or leaves out.
    pub fn changed_by<'a>(&'a self, next: &'a Self) -> impl Iterator<Item = String> + 'a {
        let names = self.manifest.functions.keys().filter(|_| self.hash != next.hash);
        names.filter(|name| self.manifest.terms_of(name) != next.manifest.terms_of(name)).cloned()
    }
}

pub struct Served {
    pub text: Text,
    pub functions: Functions,
    pub(crate) circuits: BTreeMap<Hash, Rc<Circuit>>,
    /// The circuits and plans that came over a link, and the manifest, as the journal holds them.
    pub(crate) files: BTreeMap<Hash, Rc<Blob>>,
    pub(crate) root: Root,
    pub(crate) signer: Rc<Signer>,
}

impl Served {
    /// The functions of `earlier` whose terms are unchanged stay as they are.
    pub(crate) async fn load(
        text: Text,
        mut root: Root,
        earlier: &Functions,
        loader: &mut Loader,
        (placements, vault): (Placements, &Vault),
    ) -> Outcome<Self> {
        let (manifest, mut functions) = (&*text.manifest, Functions::new());
        for (name, listed) in &manifest.functions {
            let hash = manifest.terms_of(name).expect("it is listed");
            if let Some(same) = earlier.get(name).filter(|it| it.hash == hash) {
                functions.insert(name.clone(), same.clone());
                continue;
            }
            let carrier = listed.carrier();
            // A circuit has the plain ports, even where its jobs take ciphertexts.
            let computed =
                if let Placement::Fhe { .. } = listed.placement { listed } else { &carrier };
            let program = Program::link(name, computed, loader).await?;
            let runner = placements(listed, &program)
                .map_err(|it| Code::Invalid.because(format!("function {name}: {it}")))?;
            let function = Function::new(manifest, name, program, runner);
            functions.insert(
                name.clone(),
                Function { is_amended: root.amended.contains(name), ..function }.into(),
            );
        }
        loader.generate_code().await;
        let needed = BTreeSet::from_iter(
            functions.values().flat_map(|it| it.terms.program.files()).chain([text.hash]),
        );
        let (mut circuits, mut files) = (loader.by_hash.clone(), loader.files.clone());
        circuits.retain(|hash, _| needed.contains(hash));
        files.retain(|hash, _| needed.contains(hash));
        let content = || vault.unsealed(&Pieces::from(text.bytes.clone()));
        root.manifest = files.entry(text.hash).or_insert_with(content).id;
        root.files = files.iter().map(|(hash, blob)| (hash.0, blob.id)).collect();
        root.images.retain(|image| *image != manifest.image);
        root.images.push(manifest.image);
        Ok(Self { text, functions, circuits, files, root, signer: Signer::generate().into() })
    }

    pub(crate) fn stage(&self, journal: &mut Journal) -> Outcome {
        let unwritten = self.files.values().filter(|blob| !journal.has_safe(blob));
        let bytes: u64 = unwritten.map(|blob| blob.bytes).sum();
        require!(
            bytes == 0 || journal.free_bytes() >= bytes + journal.usable_bytes() / 8,
            Limit,
            "the journal has no room for the manifest and its new circuits, of {bytes} bytes; raise \
             store.journal, or restart the evaluator from the new host folder"
        );
        self.files.values().for_each(|blob| journal.stage(blob));
        Ok(())
    }

    /// From this batch on, an evaluator that takes over serves this manifest.
    pub(crate) fn record(&self, journal: &mut Journal) {
        journal.commit(vec![Change::Put(
            ROOT,
            encode(&self.root),
            self.files.values().cloned().collect(),
        )]);
    }
}

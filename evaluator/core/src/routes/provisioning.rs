//! The provider's manifests: the first, which boots the evaluator, and those that amend it.

use std::{rc::Rc, time::Duration};

use hushgate_keeping::Ask;
use hushgate_link::http::Response;
use hushgate_protocol::{
    Hash,
    messages::{self, Code, Ending, Provisioned, Provisioning},
    require,
};
use ring::digest::{Context, SHA256};

use crate::{
    Deployment, Server,
    boot::FAREWELL,
    ledger::Root,
    program::Loader,
    quotas::Quotas,
    request::{Request, done},
    served::{Served, Text},
    work::{Outcome, until, wait_for},
};

/// How long provisioning waits for all keepers to have their votes.
const GATHERING: Duration = Duration::from_secs(5);

impl Server {
    pub(super) async fn provision(self: &Rc<Self>, request: &Request) -> Outcome<Response> {
        let body = request.at_most(Provisioning::MAX_BYTES).await?;
        let turn = Rc::new(());
        require!(
            self.provisioning.borrow().strong_count() == 0,
            Conflict,
            "the evaluator is being provisioned already"
        );
        self.provisioning.replace(Rc::downgrade(&turn));
        let mut state = None;
        if self.deployment().is_none() {
            self.booted.take();
            self.provided.replace(Some(body.clone()));
            // It may take over by itself before it has seen the request.
            state = until(|_| self.booted.take().map(Some).or(self.deployment().map(|_| None)))
                .await
                .transpose()?;
            self.provided.take();
        }
        if state != Some(Provisioned::Starting) {
            let text = Text::parse(Provisioning::decode(&body)?.manifest.into(), self.provider)?;
            state = Some(self.amend(self.serving()?, text).await?);
        }
        match self.ending.get() {
            Some((_, ending)) => self.end_after(request, ending),
            None => self.gather_keepers().await,
        }
        Ok(Response { wants_confirmation: true, ..messages::json(&state) })
    }

    /// A circuit or a plan, for the next amendment.
    pub(super) async fn put_circuit(&self, hash: Hash, request: &Request) -> Outcome<Response> {
        let deployment = self.serving()?;
        // Once as a file, and once as gates.
        deployment.ledger().quotas.check_memory(request.length.saturating_mul(2))?;
        request.hash_into([Context::new(&SHA256)]);
        let file = request.whole().await;
        let actual = Hash::from(request.hashes().remove(0).finish());
        require!(actual == hash && !file.is_empty(), Invalid, "the file has the hash {actual}");
        let blob = deployment.ledger().vault.unsealed(&file);
        deployment.arrived.borrow_mut().insert(hash, blob);
        Ok(done())
    }

    /// Nothing changes unless all of it can.
    async fn amend(&self, deployment: &Deployment, text: Text) -> Outcome<Provisioned> {
        let (before, manifest) = (deployment.served(), text.manifest.clone());
        deployment.ledger().touch();
        self.safe(None).await;
        if text.hash == before.text.hash {
            return Ok(Provisioned::Serving);
        } else if !before.text.can_become(&text) {
            self.end(Ending::Renewing, 10 * FAREWELL);
            self.ask(&self.charter(&before.text, self.own_key()), Ask::Release).await;
            return Ok(Provisioned::Starting);
        }
        let files =
            before.files.clone().into_iter().chain(deployment.arrived.borrow().clone()).collect();
        let (platform, storage) = (self.platform.clone(), deployment.storage.clone());
        let mut loader =
            Loader::new(platform, None, storage, files, &manifest.store, before.circuits.clone());
        let is_new = |name: &&String| {
            before.functions.get(*name).map(|it| it.hash) != manifest.terms_of(name)
        };
        let needed = manifest
            .functions
            .iter()
            .filter(|it| is_new(&it.0))
            .flat_map(|it| it.1.carrier().program.files());
        let lacking =
            std::collections::BTreeSet::from_iter(needed.filter(|hash| !loader.has(hash)));
        if !lacking.is_empty() {
            return Ok(Provisioned::Lacking { files: Vec::from_iter(lacking) });
        }
        Quotas::new(&manifest, self.platform.clone()).check_memory(0).map_err(|_| {
            Code::Limit.because(
                "the evaluator has too little memory for the new manifest's largest job; its \
                 operator must restart it from the new host folder, which loses nothing",
            )
        })?;
        let amended =
            before.root.amended.iter().cloned().chain(before.text.changed_by(&text)).collect();
        let (root, earlier) = (Root { amended, ..before.root.clone() }, before.clone());
        let (placements, vault) = (self.placements, deployment.ledger().vault.clone());
        let loading = async move {
            Served::load(text, root, &earlier.functions, &mut loader, (placements, &vault)).await
        };
        let served = self.scheduler.spawn(loading).join().await?;
        if let Some(journal) = deployment.ledger().journal() {
            journal.resize(manifest.store.journal_bytes);
        }
        // A ring that is to grow may have room once it has.
        until(|_| {
            deployment.ledger().journal().map_or(Some(Ok(())), |journal| {
                Some(served.stage(journal)).filter(|it| it.is_ok() || !journal.is_growing())
            })
        })
        .await?;
        wait_for(|| {
            deployment
                .ledger()
                .journal()
                .is_none_or(|it| served.files.values().all(|blob| it.has_safe(blob)))
        })
        .await;
        deployment.put_in_force(served);
        self.safe(None).await;
        Ok(Provisioned::Serving)
    }

    /// Once the provider has its answer, the loss of one keeper of three must do no harm.
    async fn gather_keepers(&self) {
        let deadline = self.clock.get() + GATHERING;
        wait_for(|| {
            self.with_custody(|it| it.has_all_voters()).unwrap_or(true)
                || self.clock.get() >= deadline
        })
        .await;
    }
}

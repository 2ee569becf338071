//! From a start to a deployment. If keepers hold the store's journal, the evaluator takes over from
//! the one before it. Otherwise it waits for the provider, and founds a group of its own.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use hushgate_image_reader::Image;
use hushgate_journal::{Change, Error, GroupId, Head, Journal, Recovered};
use hushgate_keeping::{Answer, Ask, Deposit, Finding, decode, encode};
use hushgate_link::{SecretKey, random_bytes};
use hushgate_protocol::{
    Hash, evidence, manifest,
    messages::{Code, Ending, Provisioned, Provisioning, Refusal, Sealer},
};

use crate::{
    Deployment,
    base::Base,
    ledger::{Ledger, ROOT, Recorder, Restoring, Root},
    program::{Loader, cover},
    quotas::Quotas,
    served::{Served, Text},
    storage::Storage,
    vault::Vault,
    work::{Outcome, wait_for},
};

const TRY_AGAIN_AFTER: Duration = Duration::from_secs(2);
/// How long an evaluator that ends waits for its answer to arrive.
pub const FAREWELL: Duration = Duration::from_secs(2);

/// What keepers hold: the links' key, the seed, the store's key, and the image's in two halves.
type Secrets = ([u8; 32], [u8; 32], [u8; 32], [[u8; 32]; 2]);

fn failed(what: &str, error: impl std::fmt::Display) -> Refusal {
    Code::Failed.because(format!("{what}: {error}"))
}

impl Base {
    /// Gets the quote that keepers ask for.
    pub(crate) async fn greet(self: Rc<Self>) {
        let own = self.with_custody(|it| it.links.setting.report_data(&it.links.secret.public()));
        if let Some(report_data) = own {
            let quote = self.quotes.insist(self.own_key(), report_data).await;
            self.with_custody(|custody| custody.links.quote = Some(quote));
        }
    }

    pub(crate) async fn boot(self: Rc<Self>) -> Deployment {
        let mut said = String::new();
        loop {
            let group = self.group();
            let (sight, body) = (self.look(group).await, self.provided.take());
            let provided = body.as_deref().map(Provisioning::decode).transpose();
            let outcome = match (sight, provided) {
                (Ok(seen), Ok(keys)) => self.take_over(seen, keys).await,
                (Err(cause), Ok(Some(keys))) if cause.error == Code::Gone => {
                    self.found(keys).await.map(Some)
                }
                (Err(cause), _) | (_, Err(cause)) => Err(cause),
            };
            self.is_listening.set(true);
            if let Err(cause) = &outcome
                && (group.is_some() && body.is_none())
                && std::mem::replace(&mut said, cause.message.clone()) != cause.message
            {
                self.platform.tell(&cause.message);
            }
            let state = |it: &Option<_>| {
                if it.is_some() { Provisioned::Serving } else { Provisioned::Starting }
            };
            self.booted.set(body.map(|_| outcome.as_ref().map(state).map_err(Refusal::clone)));
            if let Ok(Some(deployment)) = outcome {
                return deployment;
            }
            let next = group.map_or(Duration::MAX, |_| self.clock.get() + TRY_AGAIN_AFTER);
            let goes_on = || self.provided.borrow().is_some() || self.clock.get() >= next;
            wait_for(|| self.ending.get().is_none() && goes_on()).await;
        }
    }

    fn group(&self) -> Option<GroupId> {
        self.with_custody(|_| ())?;
        hushgate_journal::group(&mut *self.platform.open_store().ok()?).ok()?
    }

    /// With the code `Gone`, there is nothing to take over, and the provider may start anew.
    async fn look(&self, group: Option<GroupId>) -> Outcome<(GroupId, Deposit)> {
        let gone = |why: &str| {
            Code::Gone.because(format!(
                "this evaluator cannot take over, as {why}. The provider must provision it, and \
                 parties then run `hushgate resume`"
            ))
        };
        let group = group.ok_or_else(|| gone("the store has no journal"))?;
        self.with_custody(|custody| custody.look(group, self.clock.get()));
        match self.finding().await {
            Finding::Answered(Answer::Seen(deposit)) => Ok((group, deposit)),
            Finding::Answered(Answer::Refused(cause)) => {
                Err(gone(&format!("its keepers refuse it: {cause}")))
            }
            Finding::Unreachable(cause) => Err(Code::Busy.because(cause)),
            _ => Err(gone("a majority of its keepers was lost")),
        }
    }

    /// With the provider's `keys`, it also takes their manifest. Gives nothing if that needs a new
    /// process. It writes nothing before the keepers have made it the journal's holder.
    async fn take_over(
        &self,
        (group, deposit): (GroupId, Deposit),
        keys: Option<Provisioning<'_>>,
    ) -> Outcome<Option<Deployment>> {
        let garbled = || Code::Failed.because("the keepers' deposit does not fit the store");
        let mut secrets: Secrets = decode(&deposit.secrets).ok_or_else(garbled)?;
        let mut found = self.recover(&secrets, Some((deposit.head, &deposit.recent)))?;
        let root: Root =
            found.records.remove(&ROOT).and_then(|it| decode(&it)).ok_or_else(garbled)?;
        let blob = found.blobs.get(&root.manifest).ok_or_else(garbled)?;
        let before =
            Text::parse((0..blob.chunks).flat_map(|it| blob.chunk(it)).collect(), self.provider)?;
        let charter = self.charter(&before, SecretKey::from_bytes(secrets.0).public());
        (charter.id() == group).then_some(()).ok_or_else(garbled)?;
        let text = keys
            .as_ref()
            .map_or(Ok(before.clone()), |it| Text::parse(it.manifest.into(), self.provider))?;
        keys.iter().for_each(|keys| secrets.3.as_flattened_mut().copy_from_slice(keys.disk_key));
        let images = root.images.iter().chain([&text.manifest.image]);
        let image =
            before.can_become(&text).then(|| self.open_image(images, &secrets)).transpose()?;
        match self.ask(&charter, Ask::Claim(deposit.digest())).await {
            Some(Finding::Answered(Answer::Done)) => {}
            Some(Finding::Unreachable(cause)) => return Err(Code::Busy.because(cause)),
            _ => {
                return Err(
                    Code::Busy.because("the keepers' deposit has changed meanwhile; trying again")
                );
            }
        }
        let Some(image) = image else {
            found.journal.resize(0);
            found.journal.found(&group).map_err(|it| Code::Failed.because(it))?;
            self.ask(&charter, Ask::Release).await;
            self.end(Ending::Renewing, FAREWELL);
            return Ok(None);
        };
        let root = Root {
            amended: root.amended.into_iter().chain(before.changed_by(&text)).collect(),
            ..root
        };
        let storage = self.open_storage(&text, &secrets)?;
        let deployment = self.assemble(text, root, image, &secrets, storage, Some(found)).await?;
        let served = deployment.served();
        // Its manifest goes with the batch, so no crash can leave the journal without one.
        deployment
            .ledger()
            .journal()
            .filter(|_| served.text.hash != before.hash)
            .into_iter()
            .for_each(|it| served.record(it));
        self.serve(deployment).map(Some)
    }

    async fn found(&self, keys: Provisioning<'_>) -> Outcome<Deployment> {
        let (text, own) = (Text::parse(keys.manifest.into(), self.provider)?, self.own_key());
        let disk_key =
            std::array::from_fn(|half| std::array::from_fn(|it| keys.disk_key[32 * half + it]));
        let secrets = (
            self.secret.borrow().to_bytes(),
            self.platform.noise_seed(),
            *keys.store_key,
            disk_key,
        );
        let image = self.open_image([&text.manifest.image].into_iter(), &secrets)?;
        let (storage, charter) = (self.open_storage(&text, &secrets)?, self.charter(&text, own));
        let mut found = storage.exists().then(|| self.recover(&secrets, None)).transpose()?;
        let earlier = found.as_mut().and_then(|it| decode::<Root>(&it.records.remove(&ROOT)?));
        let root = Root {
            salt: earlier.map_or_else(random_bytes, |it| it.salt),
            tag: random_bytes(),
            ..Root::default()
        };
        let deployment = self.assemble(text, root, image, &secrets, storage, found).await?;
        if !deployment.storage.exists() {
            self.custody.take();
            return self.serve(deployment);
        }
        let (nonce, platforms) = (Sealer::nonce(&charter.platforms), charter.platforms.clone());
        let quote =
            self.quotes.order(own, evidence::report_data(&own, &nonce, &Hash::default())).await?;
        deployment.ledger().add_sealer(own, Sealer { platforms, quote });
        deployment.ledger().flush();
        let head = deployment.ledger().journal().map_or(Ok(Head::default()), |journal| {
            deployment.served().stage(journal)?;
            deployment.served().record(journal);
            journal.found(&charter.id()).map_err(|error| Code::Failed.because(error))
        })?;
        let cause = match self
            .ask(&charter, Ask::Found(charter.clone(), encode(&secrets).into(), head))
            .await
        {
            None | Some(Finding::Answered(Answer::Done)) => return self.serve(deployment),
            Some(Finding::Answered(Answer::Refused(cause)) | Finding::Unreachable(cause)) => cause,
            Some(_) => "the keeper has not answered".into(),
        };
        self.with_custody(|custody| match custody.is_founded() {
            true => self.end(Ending::KeepersLost, FAREWELL),
            false => custody.look(charter.id(), self.clock.get()),
        });
        Err(failed("no keeper has taken the journal", cause))
    }

    async fn assemble(
        &self,
        text: Text,
        root: Root,
        image: Image,
        secrets: &Secrets,
        storage: Storage,
        found: Option<Recovered>,
    ) -> Outcome<Deployment> {
        let (manifest, platform) = (text.manifest.clone(), self.platform.clone());
        let vault = Rc::new(Vault::new(
            SecretKey::from_bytes(secrets.0),
            &secrets.1,
            manifest.attestation.to_text(),
        ));
        let blob = |(hash, id): (&[u8; 32], _)| {
            Some((Hash(*hash), found.as_ref()?.blobs.get(id)?.clone()))
        };
        let files = root.files.iter().filter_map(blob).collect();
        let mut loader = Loader::new(
            platform.clone(),
            Some(image),
            storage.clone(),
            files,
            &manifest.store,
            BTreeMap::new(),
        );
        let served =
            Served::load(text, root, &BTreeMap::new(), &mut loader, (self.placements, &vault))
                .await?;
        let (quotas, &Root { tag, salt, .. }) = (Quotas::new(&manifest, platform), &served.root);
        let mut ledger = Ledger::new(&manifest, quotas, self.clock.clone(), vault, &salt);
        if let Some(Recovered { mut journal, records, blobs }) = found {
            let restoring =
                Restoring { functions: &served.functions, storage: &storage, blobs, tag };
            let (page, unused) = restoring.restore(&mut ledger, records);
            for keys in unused.chunks(256) {
                journal.commit(keys.iter().copied().map(Change::Delete).collect());
            }
            journal.resize(manifest.store.journal_bytes);
            ledger.recorder = Some(Recorder::new(journal, tag, page));
        }
        Ok(Deployment::new(served, storage, ledger, cover(&loader.loaded)))
    }

    fn serve(&self, deployment: Deployment) -> Outcome<Deployment> {
        let (served, vault) = (deployment.served(), deployment.ledger().vault.clone());
        self.platform.confine().map_err(|it| failed("the evaluator cannot be confined", it))?;
        deployment.cover.take().into_iter().for_each(|cover| self.platform.set_cover(cover));
        deployment.ledger().amend(&served.text.manifest, &[]);
        self.secret.replace(vault.secret.clone());
        let (charter, advance) =
            (self.charter(&served.text, vault.public), Ask::Advance(Head::default(), Vec::new()));
        self.with_custody(|custody| custody.ask(&charter, advance, self.clock.get()));
        Ok(deployment)
    }

    fn recover(
        &self,
        secrets: &Secrets,
        kept: Option<(Head, &hushgate_journal::Batches)>,
    ) -> Outcome<Recovered> {
        let mut disk =
            self.platform.open_store().map_err(|it| failed("the store cannot be opened", it))?;
        let found = hushgate_journal::group(&mut *disk)
            .and_then(|_| Journal::recover(disk, &secrets.2, kept));
        if let Err(Error::Stale) = found {
            self.end(Ending::StaleStore, Duration::ZERO);
        }
        found.map_err(|error| Code::Failed.because(error))
    }

    /// Tries the newest first, and reports what is wrong with that.
    fn open_image<'a>(
        &self,
        images: impl DoubleEndedIterator<Item = &'a manifest::Image>,
        secrets: &Secrets,
    ) -> Outcome<Image> {
        let key = secrets.3.as_flattened();
        let mut attempts = images.rev().map(|terms| {
            let source = self
                .platform
                .open_image(terms.root_hash)
                .map_err(|it| failed("the image cannot be opened", it))?;
            Image::open(source, terms.root_hash.0, terms.hash_offset, key)
                .map_err(|it| Code::Failed.because(it))
        });
        let newest = attempts.next().expect("a manifest names one");
        newest.or_else(|error| attempts.find_map(Result::ok).ok_or(error))
    }

    fn open_storage(&self, text: &Text, secrets: &Secrets) -> Outcome<Storage> {
        if !text.manifest.store.exists() {
            return Ok(Storage::default());
        }
        let disk =
            self.platform.open_store().map_err(|it| failed("the store cannot be opened", it))?;
        Storage::open(&secrets.2, &text.manifest.store, disk)
    }
}

//! The real client on a simulated link: whenever it would block, the world moves on.

use std::{
    io::{self, Read, Write},
    time::Duration,
};

use hushgate_client::{
    AnyRoute, Client, Reply, Unattested,
    verifier::{self, Attested},
};
use hushgate_link::{PublicKey, SecretKey, StreamId, random_bytes};
use hushgate_memory_disk::MemoryDisk;
use hushgate_protocol::{
    Hash,
    manifest::Port,
    messages::{Ending, JobStatus, Locked, LockedItem, Refusal, StoredInput, Terms},
    route::{JobName, Route},
    sealing::{Receipt, SharedKey},
};

use crate::{Plan, World, job, policy, seconds};

/// In simulated time: a test that would hang fails instead.
const PATIENCE: Duration = seconds(400);

pub fn staying(function: &str, id: &str) -> Route {
    let job = JobName { stays: true, ..job(function, id) };
    Route::Submit { job, ports: Vec::new(), batch: None, turn: None }
}

pub struct Stream {
    world: World,
    peer: usize,
    id: StreamId,
}

impl Stream {
    pub fn has_bytes(&self) -> bool {
        let mut has_any = false;
        self.world.state().peers[self.peer].node.stream(self.id).read(|bytes| {
            has_any = !bytes.is_empty();
            0
        });
        has_any
    }

    fn until_moved(
        &mut self,
        mut call: impl FnMut(&mut hushgate_link::Stream) -> usize,
    ) -> io::Result<usize> {
        let mut state = self.world.state();
        let deadline = state.now + PATIENCE;
        loop {
            let dialer = &mut state.peers[self.peer].node;
            dialer.peer().map_err(io::Error::other)?;
            let mut stream = dialer.stream(self.id);
            let moved = call(&mut stream);
            if moved > 0 || stream.is_at_end() {
                return Ok(moved);
            }
            if state.evaluator.node.ending() == Some(Ending::DiskFailed) {
                return Err(io::ErrorKind::ConnectionReset.into());
            }
            assert!(state.now < deadline, "the stream hangs");
            state.step();
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.until_moved(|stream| stream.read(|mut bytes| bytes.read(buffer).unwrap()))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.until_moved(|stream| stream.write_slice(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.world.state().peers[self.peer].node.stream(self.id).close();
    }
}

pub struct Peer {
    pub world: World,
    pub index: usize,
    pub key: SecretKey,
    proof: Attested,
    client: Option<Client<Stream>>,
}

impl World {
    pub fn serving(plan: Plan) -> Self {
        Self::unprovisioned(plan, 0).provisioned()
    }

    pub fn provisioned(self) -> Self {
        self.provision(&self.plan).unwrap();
        self
    }

    /// A new boot on what `disk` holds, perhaps of another deployment.
    pub fn restarted(plan: Plan, disk: MemoryDisk) -> Self {
        let world = Self::unprovisioned(plan, 0);
        *world.state().machine.disk.borrow_mut() = disk;
        world.provisioned()
    }

    pub fn provision(&self, plan: &Plan) -> Reply {
        let mut provider = Peer::attesting(self, &self.plan.keys["provider"], None).unwrap();
        provider.ask(Route::Provision, &plan.provisioning())
    }

    pub fn party(&self, name: &str) -> Peer {
        self.member(&self.plan.keys[name]).unwrap()
    }

    pub fn member(&self, key: &SecretKey) -> Result<Peer, String> {
        Peer::attesting(self, key, Some(Hash::of(&self.plan.manifest_bytes())))
    }

    /// Waits for a dialer's link, and returns the evaluator's key.
    pub fn link_up(&self, index: usize) -> Result<PublicKey, String> {
        let mut state = self.state();
        let deadline = state.now + PATIENCE;
        loop {
            if let Some(evaluator) =
                state.peers[index].node.peer().map_err(|error| error.to_string())?
            {
                return Ok(evaluator);
            }
            assert!(state.now < deadline, "the link never comes up");
            state.step();
        }
    }

    pub fn stream(&self, peer: usize) -> Stream {
        let id = self.state().peers[peer].node.connect();
        Stream { world: self.clone(), peer, id }
    }
}

impl Peer {
    pub fn attesting(
        world: &World,
        key: &SecretKey,
        manifest: Option<Hash>,
    ) -> Result<Self, String> {
        let index = world.dial(key);
        let evaluator = world.link_up(index)?;
        let mut stranger = Unattested::new(world.stream(index), evaluator);
        let evidence = stranger.ask_for_evidence(&key.public(), &mut |_| Ok(())).unwrap();
        let proof =
            verifier::attest(&evidence, manifest, &policy()).map_err(|error| error.to_string())?;
        Ok(Self {
            world: world.clone(),
            index,
            key: key.clone(),
            client: stranger.trust(&proof),
            proof,
        })
    }

    pub fn evaluator(&self) -> PublicKey {
        self.proof.evaluator()
    }

    pub fn port(&self) -> u16 {
        self.world.state().peers[self.index].port
    }

    pub fn exchange(
        &mut self,
        requests: &[(impl Clone + Into<AnyRoute>, &[u8])],
    ) -> io::Result<Vec<Reply>> {
        let reopen = || {
            Unattested::new(self.world.stream(self.index), self.proof.evaluator())
                .trust(&self.proof)
        };
        let mut client = self.client.take().or_else(reopen).unwrap();
        let replies = client.exchange(requests, &mut |_| Ok(()))?;
        self.client = replies.iter().all(Result::is_ok).then_some(client);
        Ok(replies)
    }

    pub fn ask(&mut self, route: impl Clone + Into<AnyRoute>, body: &[u8]) -> Reply {
        self.exchange(&[(route, body)]).unwrap().remove(0)
    }

    pub fn submit(&mut self, function: &str, id: &str, rows: &[u8]) -> Reply {
        self.ask(
            Route::Submit { job: job(function, id), ports: Vec::new(), batch: None, turn: None },
            rows,
        )
    }

    /// The same from a caller that stays, and so does not wait for the journal.
    pub fn submit_staying(&mut self, function: &str, id: &str, rows: &[u8]) -> Reply {
        self.ask(staying(function, id), rows)
    }

    /// A single row that may meet `batch` rows.
    pub fn submit_for(&mut self, function: &str, id: &str, row: &[u8], batch: usize) -> Reply {
        let (job, batch) = (job(function, id), Some(batch as u64));
        self.ask(Route::Submit { job, ports: Vec::new(), batch, turn: None }, row)
    }

    pub fn submit_ports(&mut self, function: &str, id: &str, ports: &[&str], rows: &[u8]) -> Reply {
        let ports = ports.iter().map(|port| port.to_string()).collect();
        self.ask(Route::Submit { job: job(function, id), ports, batch: None, turn: None }, rows)
    }

    /// One segment of all this peer's ports, in a stream of `batch` rows.
    pub fn stream(&mut self, id: &str, batch: u64, first_row: u64, rows: &[u8]) -> Reply {
        self.ask(Route::Stream { job: job("xor", id), ports: Vec::new(), batch, first_row }, rows)
    }

    pub fn outputs(&mut self, function: &str, id: &str) -> Reply {
        self.ask(Route::Outputs { job: job(function, id), wait_seconds: 30 }, &[])
    }

    pub fn status(&mut self, function: &str, id: &str) -> JobStatus {
        self.status_of(job(function, id))
    }

    pub fn status_staying(&mut self, function: &str, id: &str) -> JobStatus {
        self.status_of(JobName { stays: true, ..job(function, id) })
    }

    fn status_of(&mut self, job: JobName) -> JobStatus {
        let reply = self.ask(Route::JobStatus { job, wait_seconds: 0 }, &[]);
        serde_json::from_slice(&reply.unwrap()).unwrap()
    }

    pub fn enrol(&mut self, keys: &[&SecretKey]) -> Reply {
        let body: Vec<_> = keys.iter().flat_map(|key| key.public().0).collect();
        self.ask(Route::AddMembers { group: "customers".into() }, &body)
    }

    /// Stores rows of the named ports, each given with its bits.
    pub fn put(
        &mut self,
        name: &str,
        ports: &[(&str, usize)],
        rows: &[u8],
    ) -> Result<Receipt, Refusal> {
        let port = |&(name, bits): &(&str, usize)| Port {
            name: name.into(),
            bits: bits as u32,
            kind: String::new(),
            roles: Vec::new(),
        };
        let ports: Vec<_> = ports.iter().map(port).collect();
        let count = (rows.len() / hushgate_protocol::manifest::row_bytes(&ports)) as u64;
        let receipt = Receipt {
            format: 1,
            name: name.into(),
            version: Hash(random_bytes()),
            ports,
            rows: count,
        };
        let sealed = receipt.seal(&receipt.key(&self.key)).seal(0, rows);
        self.ask(Route::PutInput { input: name.into(), version: receipt.version }, &sealed)
            .map(|_| receipt)
    }

    pub fn terms(receipt: &Receipt, function: &str, rows: u64) -> Terms {
        let (id, functions) = (Hash(random_bytes()), [function.into()].into());
        Terms {
            id,
            receipt: receipt.clone(),
            functions,
            rows,
            rows_per_member: Some(rows),
            jobs: None,
            epsilon_millionths: None,
            views: Default::default(),
            reviewed: Default::default(),
        }
    }

    pub fn grant(&mut self, terms: &Terms) -> Reply {
        let body = terms.encode(&terms.receipt.key(&self.key));
        self.ask(Route::Grant { input: terms.receipt.name.clone() }, &body)
    }

    pub fn submit_stored(&mut self, function: &str, id: &str, receipt: &Receipt) -> Reply {
        let body = Self::terms(receipt, function, 100_000).encode(&receipt.key(&self.key));
        self.ask(
            Route::SubmitStored {
                job: job(function, id),
                input: receipt.name.clone(),
                batch: None,
                turn: None,
            },
            &body,
        )
    }

    pub fn locked(&mut self) -> Vec<LockedItem> {
        let reply = self.ask(Route::ListLocked, &[]).unwrap();
        serde_json::from_slice::<Locked>(&reply).unwrap().items
    }

    pub fn resume(&mut self, LockedItem { sealer, item, .. }: &LockedItem) -> Reply {
        let key = SharedKey::between(&self.key, sealer).of(item);
        self.ask(Route::Resume, &[&key, &*serde_json::to_vec(item).unwrap()].concat())
    }

    pub fn list(&mut self) -> Vec<StoredInput> {
        serde_json::from_slice(&self.ask(Route::ListInputs, &[]).unwrap()).unwrap()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        self.client = None;
        let mut state = self.world.state();
        state.peers[self.index].node.leave();
        while !state.peers[self.index].node.has_left()
            && state.peers[self.index].wakes < Duration::MAX
        {
            state.step();
        }
        state.peers[self.index].wakes = Duration::MAX;
    }
}

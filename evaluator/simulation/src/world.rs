//! The host: a clock, a network with faults, a disk, and a record of what it is asked.

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::BTreeMap,
    io,
    net::SocketAddr,
    rc::Rc,
    sync::{Arc, mpsc},
    time::{Duration, SystemTime},
};

use hushgate_client::{Destination, Dialer, verifier::Policy};
use hushgate_core::{Cover, Disk, Platform, Process, Source};
use hushgate_keeper::Keeper;
use hushgate_keeping::{Setting, Surroundings};
use hushgate_link::{Address, Clock, Host, Node, SecretKey, round};
use hushgate_memory_disk::MemoryDisk;
use hushgate_protocol::{Hash, evidence, messages::Ending};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Plan;

pub const MEASUREMENT: Hash = Hash([0xab; 32]);
pub const KEEPER: Hash = Hash([0xcd; 32]);
const DISK_BYTES: u64 = 12 << 20;

pub fn policy() -> Policy {
    Policy {
        measurements: vec![MEASUREMENT],
        allow_simulated: true,
        platforms: Default::default(),
        collateral: None,
        unix_time: SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(),
    }
}

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

fn setting(ports: &[u16]) -> Setting {
    Setting { addresses: ports.iter().copied().map(address).collect(), token: "token".into() }
}

/// What the evaluator asks of its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Clock,
    Wait(Duration),
    Send { port: u16, bytes: usize },
    Receive(Option<usize>),
    Read(u64),
    Write(u64),
    Sync,
    ReadImage,
    Quote,
}

#[derive(Clone, Copy, Default)]
pub struct Network {
    pub delay: Duration,
    /// Extra delay of up to this much, which reorders.
    pub jitter: Duration,
    pub loss: f64,
    pub duplication: f64,
    /// The datagrams a millisecond that reach one port, or zero for any number.
    pub capacity: usize,
}

type Answer = Box<dyn FnOnce()>;

#[derive(Clone, Default)]
pub struct Machine {
    pub calls: Rc<RefCell<Vec<Call>>>,
    pub disk: Rc<RefCell<MemoryDisk>>,
    /// While this is set, quotes are not answered. Calling one of its entries answers that quote.
    pub stuck_quotes: Rc<RefCell<Option<Vec<Answer>>>>,
    pub spare_memory: Rc<Cell<Option<u64>>>,
    pub is_covering: Rc<Cell<bool>>,
    /// The ports at which it looks for keepers.
    pub keepers: Vec<u16>,
    pub told: Rc<RefCell<Vec<String>>>,
    image: Arc<Vec<u8>>,
    workers: usize,
    /// In place of [`MEASUREMENT`], and whether it is simulated.
    identity: Option<(Hash, bool)>,
}

impl Machine {
    /// One with the plan's image, and an empty disk.
    pub fn new(plan: &Plan) -> Self {
        let disk = Rc::new(RefCell::new(MemoryDisk::new(DISK_BYTES)));
        Self { image: plan.image.clone(), keepers: plan.keepers.clone(), disk, ..Self::default() }
    }

    fn note(&self, call: Call) {
        self.calls.borrow_mut().push(call);
    }
}

impl Platform for Machine {
    fn quote(&self, report_data: [u8; 64]) -> mpsc::Receiver<io::Result<Vec<u8>>> {
        self.note(Call::Quote);
        let (sender, receiver) = mpsc::sync_channel(1);
        let quote = evidence::simulate(&self.measurement(), &report_data);
        let answer = move || _ = sender.send(Ok(quote));
        match &mut *self.stuck_quotes.borrow_mut() {
            Some(stuck) => stuck.push(Box::new(answer)),
            None => answer(),
        }
        receiver
    }

    fn noise_seed(&self) -> [u8; 32] {
        let seed = hushgate_link::random_bytes();
        hushgate_probes::memcheck::mark_secret(&seed);
        *std::hint::black_box(&seed)
    }

    fn spare_memory(&self) -> u64 {
        self.spare_memory.get().unwrap_or(u64::MAX)
    }

    fn measurement(&self) -> Hash {
        self.identity.map_or(MEASUREMENT, |it| it.0)
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn keepers(&self) -> Option<(Setting, Hash)> {
        (!self.keepers.is_empty()).then(|| (setting(&self.keepers), KEEPER))
    }

    fn tell(&self, news: &str) {
        self.told.borrow_mut().push(news.into());
    }

    fn open_image(&self, _: Hash) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(self.clone()))
    }

    fn open_store(&self) -> io::Result<Box<dyn Disk>> {
        Ok(Box::new(self.clone()))
    }

    fn confine(&self) -> io::Result<()> {
        Ok(())
    }

    fn workers(&self) -> usize {
        self.workers
    }

    fn spawn(&self, task: Box<dyn FnOnce() + Send>) {
        task();
    }

    fn set_cover(&self, cover: Cover) {
        cover()();
    }

    fn cover(&self, is_on: bool) {
        self.is_covering.set(is_on);
    }
}

impl Surroundings for Machine {
    fn is_simulated(&self) -> bool {
        self.identity.is_none_or(|it| it.1)
    }

    fn collateral(&self) -> Option<String> {
        None
    }

    fn unix_time(&self) -> u64 {
        policy().unix_time
    }
}

impl Source for Machine {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.note(Call::ReadImage);
        io::Read::read_exact(&mut self.image.get(offset as usize..).unwrap_or_default(), buffer)
    }
}

impl Disk for Machine {
    fn read(&mut self, offset: u64, block: &mut [u8; 4096]) -> io::Result<()> {
        self.note(Call::Read(offset));
        self.disk.borrow_mut().read(offset, block)
    }

    fn write(&mut self, offset: u64, block: &[u8; 4096]) -> io::Result<()> {
        self.note(Call::Write(offset));
        self.disk.borrow_mut().write(offset, block)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.note(Call::Sync);
        self.disk.borrow_mut().sync()
    }
}

type Queue = BTreeMap<(Duration, usize), (u16, Vec<u8>)>;

pub struct Wire {
    pub network: Network,
    /// Pairs of ports between which nothing passes.
    pub cuts: Vec<(u16, u16)>,
    random: ChaCha8Rng,
    /// For each port, datagrams and their senders by time of arrival.
    queues: BTreeMap<u16, Queue>,
    /// Every datagram that was sent: when, from, to, and its bytes' length.
    pub sent: Vec<(Duration, u16, u16, usize)>,
}

impl Wire {
    pub fn send(&mut self, now: Duration, from: u16, to: u16, datagram: &[u8]) {
        self.sent.push((now, from, to, datagram.len()));
        let Network { delay, jitter, loss, duplication, capacity } = self.network;
        let recent = self.sent.iter().rev().take_while(|it| it.0.as_millis() == now.as_millis());
        let is_cut = self.cuts.iter().any(|&it| it == (from, to) || it == (to, from));
        if is_cut || capacity > 0 && recent.filter(|it| it.2 == to).count() > capacity {
            return;
        }
        let copies = usize::from(!self.random.random_bool(loss))
            * (1 + usize::from(self.random.random_bool(duplication)));
        for copy in 0..copies {
            let arrival = now + delay + jitter.mul_f64(self.random.random());
            let order = 2 * self.sent.len() + copy;
            self.queues.entry(to).or_default().insert((arrival, order), (from, datagram.to_vec()));
        }
    }
}

/// One node's view of the host during a round.
struct Socket<'a> {
    wire: &'a mut Wire,
    now: Duration,
    reading: Duration,
    port: u16,
    machine: Option<&'a Machine>,
}

impl Socket<'_> {
    fn note(&self, call: Call) {
        self.machine.inspect(|machine| machine.note(call));
    }
}

impl Host for Socket<'_> {
    fn clock(&mut self) -> Duration {
        self.note(Call::Clock);
        self.reading
    }

    fn send(&mut self, Address { remote: to, .. }: Address, datagram: &[u8]) {
        self.note(Call::Send { port: to.port(), bytes: datagram.len() });
        self.wire.send(self.now, self.port, to.port(), datagram);
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Option<(Address, usize)> {
        let first = self.wire.queues.get_mut(&self.port).and_then(|queue| queue.first_entry());
        let arrived = first.filter(|entry| entry.key().0 <= self.now).map(|entry| entry.remove());
        self.note(Call::Receive(arrived.as_ref().map(|(_, datagram)| datagram.len())));
        let (from, datagram) = arrived?;
        buffer[..datagram.len()].copy_from_slice(&datagram);
        Some((address(from).into(), datagram.len()))
    }
}

pub struct Running<N> {
    pub node: N,
    pub port: u16,
    clock: Clock,
    pub wakes: Duration,
}

impl<N> Running<N> {
    fn new(node: N, port: u16, wakes: Duration) -> Self {
        Self { node, port, clock: Clock::default(), wakes }
    }
}

pub struct State {
    pub now: Duration,
    pub wire: Wire,
    pub machine: Machine,
    pub evaluator: Running<Box<dyn Process>>,
    pub peers: Vec<Running<Dialer>>,
    /// Further enclaves, by port.
    pub others: BTreeMap<u16, Running<Box<dyn Node>>>,
    /// Those of further evaluators.
    disks: BTreeMap<u16, Rc<RefCell<MemoryDisk>>>,
    /// What the evaluator's clock reads at each true time.
    pub lie: Box<dyn Fn(Duration) -> Duration>,
}

impl State {
    pub const PORT: u16 = 1;

    /// Runs the round of whichever node wakes next.
    pub fn step(&mut self) {
        let peer = self
            .peers
            .iter_mut()
            .min_by_key(|peer| peer.wakes)
            .filter(|peer| peer.wakes < self.evaluator.wakes);
        let next = peer.as_ref().map_or(self.evaluator.wakes, |peer| peer.wakes);
        let other = self.others.values_mut().min_by_key(|other| other.wakes);
        if let Some(Running { node, port, clock, wakes }) = other.filter(|it| it.wakes < next) {
            let (now, wire) = (*wakes, &mut self.wire);
            let mut socket = Socket { wire, now, reading: now, port: *port, machine: None };
            (self.now, *wakes) = (now, now + round(&mut **node, &mut socket, clock));
            return;
        }
        self.now = peer.as_ref().map_or(self.evaluator.wakes, |peer| peer.wakes);
        let (now, wire) = (self.now, &mut self.wire);
        if let Some(Running { node, port, clock, wakes }) = peer {
            *wakes += round(
                node,
                &mut Socket { wire, now, reading: now, port: *port, machine: None },
                clock,
            );
            return;
        }
        let Running { node, port, clock, wakes } = &mut self.evaluator;
        let machine = Some(&self.machine);
        let wait = round(
            &mut **node,
            &mut Socket { wire, now, reading: (self.lie)(now), port: *port, machine },
            clock,
        );
        self.machine.note(Call::Wait(wait));
        *wakes += wait;
    }
}

#[derive(Clone)]
pub struct World {
    state: Rc<RefCell<State>>,
    pub plan: Plan,
    /// Where its peers dial.
    pub port: u16,
}

impl World {
    pub fn unprovisioned(plan: Plan, workers: usize) -> Self {
        let machine = Machine { workers, ..Machine::new(&plan) };
        let evaluator = plan.start(machine.clone());
        let random = ChaCha8Rng::seed_from_u64(1);
        let state = State {
            now: Duration::ZERO,
            wire: Wire {
                network: Network::default(),
                cuts: Vec::new(),
                random,
                queues: BTreeMap::new(),
                sent: Vec::new(),
            },
            machine,
            evaluator: Running::new(evaluator, State::PORT, Duration::ZERO),
            peers: Vec::new(),
            others: BTreeMap::new(),
            disks: BTreeMap::new(),
            lie: Box::new(|now| now),
        };
        let world = Self { state: Rc::new(RefCell::new(state)), plan, port: State::PORT };
        world.plan.keepers.iter().for_each(|&port| world.start_keeper(port, KEEPER, &[]));
        world
    }

    /// A new keeper, in the place of any that is there. It knows those at the ports in `join`.
    pub fn start_keeper(&self, port: u16, measurement: Hash, join: &[u16]) {
        let quote = |data| Ok::<_, ()>(evidence::simulate(&measurement, &data));
        let keeper = Keeper::new(setting(join), measurement, Box::new(Machine::default()), quote);
        self.with_node(port, Box::new(keeper.unwrap()));
    }

    /// The same world, seen from one more node at `port`. It takes the place of any that is there.
    pub fn with_node(&self, port: u16, node: Box<dyn Node>) -> Self {
        let start = self.now();
        self.state().others.insert(port, Running::new(node, port, start));
        Self { port, ..self.clone() }
    }

    /// The same, with an unprovisioned evaluator on a machine of its own.
    pub fn with_evaluator(&self, port: u16, identity: Option<(Hash, bool)>) -> Self {
        self.with_copy(port, MemoryDisk::new(DISK_BYTES), identity)
    }

    /// The same, with a copy of a store.
    pub fn with_copy(&self, port: u16, disk: MemoryDisk, identity: Option<(Hash, bool)>) -> Self {
        let machine = Machine { identity, disk: Rc::new(disk.into()), ..Machine::new(&self.plan) };
        self.state().disks.insert(port, machine.disk.clone());
        self.with_node(port, self.plan.start(machine))
    }

    /// Ends a keeper or a further evaluator.
    pub fn stop(&self, port: u16) {
        self.state().others.remove(&port).expect("something runs there");
    }

    pub fn ending(&self) -> Option<Ending> {
        self.state().evaluator.node.ending()
    }

    /// Puts a new, unprovisioned evaluator at the old one's address.
    pub fn replace_evaluator(&self) {
        let mut state = self.state();
        let evaluator = self.plan.start(state.machine.clone());
        state.evaluator = Running::new(evaluator, State::PORT, state.now);
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub fn now(&self) -> Duration {
        self.state().now
    }

    pub fn disk(&self) -> MemoryDisk {
        self.state().machine.disk.borrow().clone()
    }

    pub fn disk_of(&self, port: u16) -> MemoryDisk {
        self.state().disks[&port].borrow().clone()
    }

    pub fn set_network(&self, network: Network) {
        self.state().wire.network = network;
    }

    pub fn pass(&self, time: Duration) {
        self.pass_until(self.now() + time);
    }

    pub fn pass_until(&self, time: Duration) {
        let mut state = self.state();
        while state.now < time {
            state.step();
        }
    }

    /// The calls made since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        self.state().machine.calls.take()
    }

    /// Starts a dialer, and returns its index. Its ticks fall between the evaluator's.
    pub fn dial(&self, key: &SecretKey) -> usize {
        let rate = self.plan.manifest["network"]["packets_per_second"].as_u64().unwrap() as u32;
        let dialer = Dialer::new(key.clone(), Destination::evaluator(address(self.port), rate));
        let mut state = self.state();
        let (index, start) =
            (state.peers.len(), Duration::from_millis(state.now.as_millis() as u64 + 1));
        state.peers.push(Running::new(
            dialer,
            100 + index as u16,
            start + Duration::from_micros(300),
        ));
        index
    }
}

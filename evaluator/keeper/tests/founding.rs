//! A group's ID must name one group only. Raft would mix the logs of two, and a keeper of the real
//! one could then be led into a second majority.

use std::{collections::VecDeque, net::SocketAddr, time::Duration};

use hushgate_keeper::Keeper;
use hushgate_keeping::{Answer, Ask, Charter, Custody, Finding, Setting, Surroundings};
use hushgate_link::{Address, Host, Node};
use hushgate_protocol::{Hash, evidence, manifest::Platforms};

const KEEPER: Hash = Hash([1; 32]);
const EVALUATOR: Hash = Hash([2; 32]);
const HOSTS_OWN: Hash = Hash([3; 32]);
const TICK: Duration = Duration::from_millis(1);

struct Simulated;

impl Surroundings for Simulated {
    fn is_simulated(&self) -> bool {
        true
    }

    fn collateral(&self) -> Option<String> {
        None
    }

    fn unix_time(&self) -> u64 {
        std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
    }
}

/// What one end has sent, for the other.
#[derive(Default)]
struct Wire(VecDeque<Vec<u8>>);

impl Host for Wire {
    fn clock(&mut self) -> Duration {
        unreachable!("the test gives the time")
    }

    fn send(&mut self, _: Address, datagram: &[u8]) {
        self.0.push_back(datagram.into());
    }

    fn receive(&mut self, _: &mut [u8]) -> Option<(Address, usize)> {
        unreachable!("the test passes datagrams on")
    }
}

fn address() -> SocketAddr {
    ([127, 0, 0, 1], 1).into()
}

fn charter(measurement: Hash) -> Charter {
    let platforms = Platforms::default().to_text();
    Charter { evaluator: [7; 32], measurement: measurement.0, platforms }
}

/// What a new keeper says when an enclave with this measurement wants to found a group.
fn found(measurement: Hash, charter: Charter) -> Answer {
    let quote = |data| Ok::<_, ()>(evidence::simulate(&KEEPER, &data));
    let mut keeper = Keeper::new(Setting::default(), KEEPER, Box::new(Simulated), quote).unwrap();
    let setting = Setting { addresses: vec![address()], ..Setting::default() };
    let mut custody = Custody::new(setting.clone(), KEEPER);
    let report_data = setting.report_data(&custody.links.secret.public());
    custody.links.quote = Some(evidence::simulate(&measurement, &report_data));
    let (secrets, head) = Default::default();
    custody.ask(&charter, Ask::Found(charter.clone(), secrets, head), Duration::ZERO);

    let (mut asked, mut answered, mut now) = <(Wire, Wire, Duration)>::default();
    loop {
        now += TICK;
        custody.links.tick(now, &mut asked);
        keeper.tick(now, &mut answered);
        asked.0.drain(..).for_each(|it| keeper.receive(now, address().into(), &it, &mut answered));
        for datagram in answered.0.drain(..) {
            custody.links.receive(now, address().into(), &datagram, &mut asked);
        }
        keeper.work(now, TICK, now + TICK);
        custody.listen(None, now, &Simulated);
        custody.speak(None, 0, now, &Simulated);
        custody.links.work(now, TICK, now + TICK);
        match custody.finding(now) {
            None => {}
            Some(Finding::Answered(answer)) => return answer,
            Some(other) => panic!("{other:?}"),
        }
    }
}

#[test]
fn no_other_code_can_found_a_group_with_an_evaluators_id() {
    assert_eq!(found(EVALUATOR, charter(EVALUATOR)), Answer::Done);
    let answer = found(HOSTS_OWN, charter(EVALUATOR));
    assert!(matches!(&answer, Answer::Refused(it) if it.contains("measurement")), "{answer:?}");

    assert_eq!(found(HOSTS_OWN, charter(HOSTS_OWN)), Answer::Done);
    assert_ne!(charter(HOSTS_OWN).id(), charter(EVALUATOR).id());
}

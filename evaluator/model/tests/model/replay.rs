//! Real evaluators and keepers cannot be cloned. So a state is the actions that lead to it, which
//! are replayed, and two states count as one if their systems have the same fingerprint.

use std::{
    collections::BTreeSet,
    fmt::Debug,
    hash::{DefaultHasher, Hash, Hasher},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use stateright::{Checker, Model, Property};

/// A broken promise, or a situation that an exploration must reach to be worth anything.
pub type Finding = &'static str;

pub trait Scenario: Clone + Debug + Send + Sync + 'static {
    type Action: Clone + Debug + PartialEq + Send + Sync;

    fn replay(&self, actions: &[Self::Action]) -> Outcome<Self::Action>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome<A> {
    pub fingerprint: u64,
    pub findings: BTreeSet<Finding>,
    pub possible: Vec<A>,
}

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Tries all orders of up to `depth` actions. None may break a promise, and each of the
/// `situations` must come about.
pub fn assert_holds(
    scenario: impl Scenario,
    depth: usize,
    promises: &[Finding],
    situations: &[Finding],
) {
    let found = explore(&scenario, depth, &[promises, situations].concat());
    for (finding, actions) in &found {
        assert!(!promises.contains(finding), "{scenario:?}: {finding}, after {actions:#?}");
    }
    for situation in situations {
        assert!(found.iter().any(|it| it.0 == *situation), "{scenario:?}: never {situation}");
    }
}

/// Gives the shortest way to break the promise.
pub fn counterexample<S: Scenario>(scenario: &S, depth: usize, promise: Finding) -> Vec<S::Action> {
    let found = explore(scenario, depth, &[promise]).pop();
    let (_, actions) = found.unwrap_or_else(|| panic!("{scenario:?}: never {promise}"));
    println!("  {promise}, after {actions:?}");
    actions
}

fn explore<S: Scenario>(
    scenario: &S,
    depth: usize,
    sought: &[Finding],
) -> Vec<(Finding, Vec<S::Action>)> {
    let (sought, is_over) = (sought.to_vec(), AtomicBool::new(false));
    let search = Search { scenario: scenario.clone(), depth, sought, is_over };
    let checker = search.checker().spawn_bfs().join();
    let (states, steps) = (checker.unique_state_count(), checker.state_count());
    println!("{scenario:?}: {states} states from {steps} replays of up to {depth} actions");
    checker.model().is_over.store(false, Relaxed);
    checker.discoveries().into_iter().map(|(name, path)| (name, path.into_actions())).collect()
}

struct Search<S> {
    scenario: S,
    depth: usize,
    sought: Vec<Finding>,
    /// One state has all that is sought. The checker would replay a further level before it looks.
    is_over: AtomicBool,
}

#[derive(Clone, Debug, PartialEq)]
struct State<A> {
    actions: Vec<A>,
    outcome: Outcome<A>,
}

impl<A> Hash for State<A> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.outcome.fingerprint, &self.outcome.findings).hash(hasher);
    }
}

impl<S: Scenario> Search<S> {
    fn after(&self, actions: Vec<S::Action>) -> State<S::Action> {
        let outcome = self.scenario.replay(&actions);
        self.is_over.fetch_or(self.sought.iter().all(|it| outcome.findings.contains(it)), Relaxed);
        State { outcome, actions }
    }

    /// A property's condition can capture nothing, so each index has a function of its own.
    fn has<const INDEX: usize>(&self, state: &State<S::Action>) -> bool {
        state.outcome.findings.contains(self.sought[INDEX])
    }
}

impl<S: Scenario> Model for Search<S> {
    type State = State<S::Action>;
    type Action = S::Action;

    fn init_states(&self) -> Vec<Self::State> {
        vec![self.after(Vec::new())]
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<S::Action>) {
        if state.actions.len() < self.depth && !self.is_over.load(Relaxed) {
            actions.extend_from_slice(&state.outcome.possible);
        }
    }

    fn next_state(&self, state: &Self::State, action: S::Action) -> Option<Self::State> {
        Some(self.after(state.actions.iter().cloned().chain([action]).collect()))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let conditions = [
            Self::has::<0>,
            Self::has::<1>,
            Self::has::<2>,
            Self::has::<3>,
            Self::has::<4>,
            Self::has::<5>,
            Self::has::<6>,
            Self::has::<7>,
        ];
        let property =
            |(index, name): (usize, &Finding)| Property::sometimes(name, conditions[index]);
        self.sought.iter().enumerate().map(property).collect()
    }
}

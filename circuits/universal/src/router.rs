//! The recursive shape of a router, and its size.

/// Carries each pole's value to at most one later pole, and at most one value to each pole.
///
/// Poles `2k` and `2k + 1` form pair `k`, which is pole `k` of two routers of half the size. A pair
/// has up to three switches: one deals its values out to the halves, one deals out what arrives
/// from them, and one lets the second pole take the first's value instead. Unlike in Valiant's
/// construction, a half's poles are plain wires, which saves two switches in five.
#[derive(Clone, Copy, Debug)]
pub struct Router {
    /// The roots are 2 and 3, and the halves of `i` are `2i` and `2i + 1`.
    pub id: u32,
    pub poles: u32,
    /// Poles from this one on receive. It is at least one.
    pub(crate) first_receiver: u32,
    /// Poles below this one send. The last never does.
    pub(crate) senders: u32,
}

#[derive(Default)]
pub(crate) struct Totals {
    pub switches: u32,
    pub copies: u32,
    /// A bound on the values that wait inside at once.
    pub waiting: u32,
}

impl Router {
    pub(crate) fn root(side: u32, poles: u32, first_receiver: u32, senders: u32) -> Self {
        Self { id: 2 + side, poles, first_receiver, senders }
    }

    /// Half 0 or 1, unless nothing could pass through it. An odd last pole is in half 0 only.
    pub fn half(self, side: u32) -> Option<Self> {
        let (poles, first_receiver) = ((self.poles + 1 - side) / 2, self.first_arrival());
        (first_receiver < poles).then(|| Self {
            id: 2 * self.id + side,
            poles,
            first_receiver,
            senders: self.senders.div_ceil(2).min(poles - 1),
        })
    }

    /// The pair whose arrivals are not switched: half `s` serves its pole `s`. Routing can always
    /// afford one such constraint, as in Waksman's network.
    pub fn last_pair(self) -> u32 {
        (self.poles - 1) / 2
    }

    /// The halves that take a value from `pair`.
    pub(crate) fn takers(self, pair: u32) -> [Option<Self>; 2] {
        [0, 1].map(|side| self.half(side).filter(|half| pair < half.senders))
    }

    /// The first pair that receives from the halves.
    fn first_arrival(self) -> u32 {
        (self.first_receiver / 2).max(1)
    }

    /// Counts this router and all inside it. Each depth has only a few distinct shapes.
    pub(crate) fn totals(self) -> Totals {
        let (mut totals, mut depth) = (Totals::default(), vec![(self, 1)]);
        while !depth.is_empty() {
            let mut next: Vec<(Self, u32)> = Vec::new();
            for (router, count) in depth {
                totals.switches += count * router.own_switches();
                totals.copies += count * router.own_copies();
                totals.waiting += count * (router.poles - 1).min(2);
                for half in [0, 1].into_iter().filter_map(|side| router.half(side)) {
                    match next.iter_mut().find(|(known, _)| known.shape() == half.shape()) {
                        Some((_, known_count)) => *known_count += count,
                        None => next.push((half, count)),
                    }
                }
            }
            depth = next;
        }
        totals
    }

    fn shape(self) -> [u32; 3] {
        [self.poles, self.first_receiver, self.senders]
    }

    fn own_switches(self) -> u32 {
        let departures = self.senders / 2;
        let arrivals = self.last_pair().saturating_sub(self.first_arrival());
        let shortcuts = self.senders.div_ceil(2).saturating_sub(self.first_arrival());
        departures + arrivals + shortcuts
    }

    fn own_copies(self) -> u32 {
        let first_pole_is_shared = self.first_receiver == 1 && self.poles > 2;
        let lone_sender_is_shared =
            self.senders % 2 == 1 && self.takers(self.senders / 2).iter().all(Option::is_some);
        u32::from(first_pole_is_shared) + u32::from(lone_sender_is_shared)
    }
}

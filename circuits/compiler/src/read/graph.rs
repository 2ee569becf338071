//! For the formats that name their ports wire by wire and may define gates in any order.

use hashbrown::HashMap;
use hushgate_netlist::Port;

use crate::{Logic, Wire};

/// Orders `count` definitions so that each follows those it uses, or gives one that is on a loop.
pub fn dependency_order<Uses: Iterator<Item = usize>>(
    count: usize,
    uses: impl Fn(usize) -> Uses,
) -> Result<Vec<usize>, usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Done,
    }
    let (mut marks, mut order) = (vec![Mark::New; count], Vec::with_capacity(count));
    let mut path = Vec::new();
    for root in 0..count {
        if marks[root] == Mark::New {
            marks[root] = Mark::Open;
            path.push((root, uses(root)));
        }
        while let Some((current, unvisited)) = path.last_mut() {
            match unvisited.find(|&used| marks[used] != Mark::Done) {
                Some(used) if marks[used] == Mark::Open => return Err(used),
                Some(used) => {
                    marks[used] = Mark::Open;
                    path.push((used, uses(used)));
                }
                None => {
                    marks[*current] = Mark::Done;
                    order.push(*current);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}

/// Adds the inputs, and gives their wires in the file's order.
pub fn add_inputs(logic: &mut Logic, names: &[Option<&str>]) -> Vec<Wire> {
    ports(names, "in0").into_iter().flat_map(|port| logic.input(port)).collect()
}

pub fn add_outputs(logic: &mut Logic, names: &[Option<&str>], mut wires: &[Wire]) {
    for port in ports(names, "out0") {
        let own;
        (own, wires) = wires.split_at(port.bits as usize);
        logic.output(port, own);
    }
}

/// Gathers `a[0] a[1] ...` into a port `a`. Wires always keep the file's order, so a bus that is
/// listed in another order stays as single wires, and unnamed wires make one port of everything.
fn ports(names: &[Option<&str>], fallback: &str) -> Vec<Port> {
    let everything = || vec![Port::plain(fallback, names.len() as u32)];
    let Some(names) = names.iter().copied().collect::<Option<Vec<&str>>>() else {
        return everything();
    };
    let mut widths: HashMap<&str, usize> = HashMap::new();
    names.iter().for_each(|name| *widths.entry(bus_and_index(name).0).or_default() += 1);

    let (mut ports, mut rest) = (Vec::new(), &names[..]);
    while let Some(&first) = rest.first() {
        let (bus, start) = bus_and_index(first);
        let width = widths[bus];
        let in_order = |offset: usize| {
            let expected = (bus, start.map(|start| start as usize + offset));
            let found = rest.get(offset).map(|name| bus_and_index(name));
            found.is_some_and(|(bus, index)| (bus, index.map(|index| index as usize)) == expected)
        };
        let whole = start.is_some_and(|start| start < 2) && (0..width).all(in_order);
        let port = if whole { Port::plain(bus, width as u32) } else { Port::plain(first, 1) };
        rest = &rest[port.bits as usize..];
        ports.push(port);
    }
    let distinct: hashbrown::HashSet<&str> = ports.iter().map(|port| &*port.name).collect();
    if distinct.len() < ports.len() || distinct.contains("") { everything() } else { ports.clone() }
}

fn bus_and_index(name: &str) -> (&str, Option<u32>) {
    let indexed = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
    match indexed.map(|(bus, index)| (bus, index.parse())) {
        Some((bus, Ok(index))) => (bus, Some(index)),
        _ => (name, None),
    }
}

use hushgate_netlist::{GateBlock, Operation, Port, split};
use hushgate_universal::{Class, Error, MAX_NODES, Topology, netlist};

/// The header is written before the gates are listed, so its figures come from formulas.
fn check_formulas(inputs: u32, outputs: u32, gates: u32) {
    let class = Class::new(inputs, outputs, gates).unwrap();
    let stream = netlist(class, &[Port::plain("x", inputs)], &[Port::plain("y", outputs)]);
    let file = stream.unwrap().collect::<Vec<_>>().concat();
    let (header, blocks) = split(&file).unwrap_or_else(|error| panic!("{class}: {error}"));
    let (mut switches, mut bits) = (0, 0);
    for gate in blocks.flat_map(|bytes| GateBlock::parse(&header, bytes).unwrap().gates) {
        switches += u32::from(matches!(gate.operation(), Operation::Swap | Operation::Select));
        bits += gate.operation().programming_bits();
    }
    assert_eq!((switches, bits), (class.switches(), class.programming_bits()), "{class}");
}

#[test]
fn the_formulas_match_the_gates() {
    for inputs in 1..20 {
        for outputs in 1..12 {
            (0..40).for_each(|gates| check_formulas(inputs, outputs, gates));
        }
    }
    for gates in [1022, 1023, 3070, 4094, 12_345] {
        check_formulas(1, 1, gates);
        check_formulas(gates, 77, 3);
        check_formulas(5, gates, 100);
    }
}

#[test]
fn ten_thousand_nodes_are_small_enough() {
    for (inputs, outputs) in [(1, 1), (64, 33), (1000, 1000)] {
        let class = Class::new(inputs, outputs, 10_000 - inputs - outputs).unwrap();
        assert!(class.switches() <= 356_000, "{}", class.switches());
        assert!(class.programming_bytes() <= 55_000);
    }
}

#[test]
fn the_largest_classes_fit_a_netlist() {
    for inputs in [1, MAX_NODES / 2, MAX_NODES - 1] {
        let class = Class::new(inputs, MAX_NODES - inputs, 0).unwrap();
        assert!(Topology::slots(class) <= hushgate_netlist::MAX_SLOTS);
    }
    assert!(
        Topology::slots(Class::new(1, 1, MAX_NODES - 2).unwrap()) <= hushgate_netlist::MAX_SLOTS
    );
}

#[test]
fn bad_classes_are_refused() {
    assert_eq!(Class::new(0, 1, 5), Err(Error::Empty));
    assert_eq!(Class::new(1, 1, u32::MAX), Err(Error::TooLarge((1 << 32) + 1)));
    let (class, port) = (Class::new(2, 2, 2).unwrap(), [Port::plain("x", 3)]);
    assert!(matches!(netlist(class, &port, &port), Err(Error::Ports { .. })));
}

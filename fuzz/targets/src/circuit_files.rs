//! Other tools' circuit files: a byte for the format, the file, and perhaps a programming.

use hushgate_compiler::{
    compile,
    read::{Format, read},
};
use hushgate_engine::Program;

use crate::{SEPARATOR, netlist, parts};

const FORMATS: [Option<Format>; 8] = [
    None,
    Some(Format::Aby),
    Some(Format::Bristol),
    Some(Format::ShdlFairplay),
    Some(Format::ShdlUc),
    Some(Format::Blif),
    Some(Format::Aiger),
    Some(Format::Uc),
];

pub fn seeds() -> Vec<Vec<u8>> {
    let shdl = "0 input\n1 input\n2 output gate arity 2 table [ 0 1 1 1 ] inputs [ 0 1 ]\n";
    let universal = "C 0 1\nX 0 1 2 3\nY 2 3 4\nU 4 1 5\nO 5\n";
    let files: [(u8, &str); 10] = [
        (0, "S 0 1\nC 2\n0 -2\n1 -3\nX 0 1 3\nA 3 2 4\nV 4 -2 5\nI 5 6\nM 0 1 6 7\nO 7 4\n"),
        (0, "3 6\n2 1 1\n1 2\n\n2 1 0 1 2 XOR\n1 1 2 3 INV\n4 2 0 1 2 3 4 5 MAND\n"),
        (2, "2 4\n1 1 1\n\n1 1 1 2 EQ\n2 1 0 2 3 AND\n"),
        (3, shdl),
        (4, &format!("{shdl}outputs 2 0\n")),
        (
            0,
            ".model m\n.inputs a[0] a[1] \\\n b\n.outputs y z\n.names t b y\n1- 1\n-0 1\n\
             .names a[0] a[1] t\n11 0\n.names z\n1\n.end\n",
        ),
        (0, "aag 4 2 0 2 2\n2\n4\n8\n7\n8 7 2\n6 2 5\ni0 a[0]\ni1 a[1]\no0 y\nc\nnote\n"),
        (0, "aig 3 2 0 1 1\n6\n\x02\x02i0 a\n"),
        (0, universal),
        (7, universal),
    ];
    let mut seeds = files.map(|(format, text)| [&[format], text.as_bytes()].concat()).to_vec();
    seeds[9].extend([SEPARATOR, b"1\n0\n0 1 1 0\n"].concat());
    seeds.extend(netlist::seeds().iter().map(|file| [&[0], file.as_slice()].concat()));
    seeds
}

pub fn run(input: &[u8]) -> bool {
    let Some((&format, rest)) = input.split_first() else { return false };
    let (format, mut parts) = (FORMATS[usize::from(format) % FORMATS.len()], parts(rest));
    let Ok(circuit) = read(parts.next().unwrap_or_default(), format, parts.next()) else {
        return false;
    };
    let Ok(file) = compile(&circuit.logic) else { return false };
    let program = Program::load(&file).expect("the engine loads what the compiler writes");
    assert_eq!(program.header().outputs, circuit.logic.outputs());
    true
}

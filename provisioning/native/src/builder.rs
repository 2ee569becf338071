//! Word-level gate building for functions written in Python. Wires cross as numbers.

use hushgate_compiler::builder::{self, Draft, Integer, Terminal};
use hushgate_compiler::{self as compiler, Wire};
use hushgate_netlist::{MAX_SLOTS, Port};
use pyo3::prelude::*;

use crate::circuits::Logic;
use crate::failure;

/// Building takes about 50 bytes a gate, so this stops a runaway loop within a laptop's memory.
const MOST_GATES: usize = 1 << 25;
const DIVISION_GATES_PER_BIT: usize = 6;

type Word = Vec<usize>;
/// Wires, and whether they are in two's complement.
type Number = (Word, bool);
/// A name, a kind and wires.
type NamedWord = (String, String, Word);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MOST_GATES", MOST_GATES)?;
    module.add("MOST_WIRES", MAX_SLOTS)?;
    module.add_class::<Builder>()
}

#[pyclass(module = "hushgate._native")]
#[derive(Default)]
struct Builder {
    draft: Draft,
    /// The size that was asked for, once the limit has refused it.
    #[pyo3(get)]
    refused_size: Option<usize>,
}

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[getter]
    fn size(&self) -> usize {
        self.draft.logic.size()
    }

    fn inputs(&mut self, count: u32) -> PyResult<Word> {
        self.room_for(count as usize)?;
        let wires = self.draft.inputs(count);
        Ok(self.numbers(wires))
    }

    fn bitwise(&mut self, operation: &str, a: Word, b: Word) -> PyResult<Word> {
        match operation {
            "and" => self.pairwise(a, b, compiler::Logic::and),
            "or" => self.pairwise(a, b, compiler::Logic::or),
            "xor" => self.pairwise(a, b, compiler::Logic::xor),
            _ => Err(failure(format!("unknown operation {operation:?}"))),
        }
    }

    fn select(&mut self, condition: usize, if_set: Word, if_clear: Word) -> PyResult<Word> {
        let condition = self.wire(condition)?;
        self.pairwise(if_set, if_clear, |logic, a, b| logic.mux(condition, a, b))
    }

    fn all(&mut self, wires: Word) -> PyResult<usize> {
        let wires = self.wires(wires)?;
        let result = builder::all(self.room_for(wires.len())?, &wires);
        Ok(self.draft.number(result))
    }

    fn equal(&mut self, a: Word, b: Word) -> PyResult<usize> {
        self.compare(a, b, builder::equal)
    }

    fn less(&mut self, a: Word, b: Word) -> PyResult<usize> {
        self.compare(a, b, builder::less)
    }

    fn dot(&mut self, pairs: Vec<(Number, Number)>, width: usize) -> PyResult<Word> {
        let integer = |(word, signed)| self.wires(word).map(|wires| Integer { wires, signed });
        let pairs = pairs.into_iter().map(|(a, b)| Ok((integer(a)?, integer(b)?)));
        let pairs = pairs.collect::<PyResult<Vec<_>>>()?;
        let sum = builder::dot(self.room_for(builder::dot_cost(&pairs))?, &pairs, width);
        Ok(self.numbers(sum))
    }

    fn divide(&mut self, dividend: Word, divisor: Word, steps: usize) -> PyResult<(Word, Word)> {
        let (dividend, divisor) = (self.wires(dividend)?, self.wires(divisor)?);
        let logic = self.room_for(DIVISION_GATES_PER_BIT * steps * divisor.len())?;
        let (quotient, remainder) = builder::divide(logic, &dividend, &divisor, steps);
        Ok((self.numbers(quotient), self.numbers(remainder)))
    }

    fn parities(&mut self, sums: Vec<Word>) -> PyResult<Word> {
        let sums = sums.into_iter().map(|sum| self.wires(sum)).collect::<PyResult<Vec<_>>>()?;
        let results = builder::parities(self.room_for(sums.iter().map(Vec::len).sum())?, &sums);
        Ok(self.numbers(results))
    }

    fn call(&mut self, other: &Logic, inputs: Word) -> PyResult<Word> {
        let inputs = self.wires(inputs)?;
        let outputs = self.room_for(other.logic.size())?.inline(&other.logic, &inputs);
        Ok(self.numbers(outputs))
    }

    fn cut(&self, inputs: Vec<NamedWord>, outputs: Vec<NamedWord>) -> PyResult<Option<Logic>> {
        Ok(self.draft.cut(&self.terminals(inputs)?, &self.terminals(outputs)?).map(Logic::from))
    }

    fn support(&self, wires: Word) -> PyResult<Word> {
        Ok(self.draft.support(&self.wires(wires)?))
    }

    fn extract(&self, widths: Vec<u32>, feeds: Vec<(usize, usize)>, row: Word) -> PyResult<Logic> {
        let (inputs, positions): (Word, Vec<_>) = feeds.into_iter().unzip();
        let feeds: Vec<_> = self.wires(inputs)?.into_iter().zip(positions).collect();
        let logic = self.draft.extract(&widths, &feeds, &self.wires(row)?);
        logic.map(Logic::from).ok_or_else(|| failure("an input lies beyond the circuit's ports"))
    }
}

impl Builder {
    fn room_for(&mut self, gates: usize) -> PyResult<&mut compiler::Logic> {
        match self.draft.logic.size() + gates {
            size if size > MOST_GATES => {
                self.refused_size = Some(size);
                Err(failure(format!(
                    "the circuit would have about {size} gates here, and the limit is {MOST_GATES}"
                )))
            }
            _ => Ok(&mut self.draft.logic),
        }
    }

    fn pairwise(
        &mut self,
        a: Word,
        b: Word,
        gate: impl Fn(&mut compiler::Logic, Wire, Wire) -> Wire,
    ) -> PyResult<Word> {
        let (a, b) = (self.wires(a)?, self.wires(b)?);
        let logic = self.room_for(a.len())?;
        let results = a.into_iter().zip(b).map(|(a, b)| gate(logic, a, b)).collect();
        Ok(self.numbers(results))
    }

    fn compare(
        &mut self,
        a: Word,
        b: Word,
        relation: fn(&mut compiler::Logic, &[Wire], &[Wire]) -> Wire,
    ) -> PyResult<usize> {
        let (a, b) = (self.wires(a)?, self.wires(b)?);
        let result = relation(self.room_for(a.len())?, &a, &b);
        Ok(self.draft.number(result))
    }

    fn terminals(&self, words: Vec<NamedWord>) -> PyResult<Vec<Terminal>> {
        let terminal = |(name, kind, word): NamedWord| {
            Ok((Port { name, bits: word.len() as u32, kind }, self.wires(word)?))
        };
        words.into_iter().map(terminal).collect()
    }

    fn wire(&self, number: usize) -> PyResult<Wire> {
        self.draft.wire(number).ok_or_else(|| failure("a wire belongs to another circuit"))
    }

    fn wires(&self, word: Word) -> PyResult<Vec<Wire>> {
        word.into_iter().map(|number| self.wire(number)).collect()
    }

    fn numbers(&mut self, wires: Vec<Wire>) -> Word {
        wires.into_iter().map(|wire| self.draft.number(wire)).collect()
    }
}

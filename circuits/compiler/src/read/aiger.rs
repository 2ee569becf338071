//! AIGER, in text (`aag`) and binary (`aig`): AND gates over literals.

use hashbrown::HashMap;

use super::graph::{add_inputs, add_outputs, dependency_order};
use super::text::{self, Line};
use super::wires::check_claims;
use super::{Fault, LATCH};
use crate::{Logic, Wire};

/// Twice a variable, plus one if it is inverted.
type Literal = u32;

pub fn read(file: &[u8]) -> Result<(Logic, u64), Fault> {
    let binary = file.starts_with(b"aig");
    let decoded = if binary { None } else { Some(text::decode(file)) };
    let rest = decoded.as_deref().map_or(file, str::as_bytes);
    let mut source = Source { rest, line: 0 };
    let graph = Graph::parse(&mut source, binary)?;
    let symbols = text::decode(source.rest);
    let names = read_symbols(&symbols, source.line, [graph.inputs.len(), graph.outputs.len()])?;
    Ok((graph.build(&names)?, graph.gates.len() as u64))
}

/// Literals, each with the line that gave it.
struct Graph {
    inputs: Vec<(Literal, u32)>,
    outputs: Vec<(Literal, u32)>,
    gates: Vec<([Literal; 3], u32)>,
}

impl Graph {
    fn parse(source: &mut Source, binary: bool) -> Result<Self, Fault> {
        let header = source.next_line()?;
        let (magic, words) = header.split();
        let mut counts: Vec<u64> = Vec::new();
        header.parse_all(words, &mut counts)?;
        let (true, &[variables, inputs, latches, outputs, gates, ref properties @ ..]) =
            (magic == if binary { "aig" } else { "aag" }, &counts[..])
        else {
            return Err(header.fault("expected `aag` or `aig` at the very start, then five counts"));
        };
        check_claims(header.number, gates, inputs.saturating_add(outputs))?;
        if latches > 0 {
            return Err(header.fault(format!("the header counts {latches} latches: {LATCH}")));
        }
        if properties.iter().any(|&count| count > 0) {
            return Err(header.fault("properties and constraints are not supported; use outputs"));
        }
        if variables < inputs + gates || (binary && variables > inputs + gates) {
            return Err(header.fault("the header's counts disagree with its highest variable"));
        }

        let mut graph = Self { inputs: Vec::new(), outputs: Vec::new(), gates: Vec::new() };
        for variable in 1..=inputs as u32 {
            let [literal] = if binary { [2 * variable] } else { source.literals(variables)? };
            graph.inputs.push((literal, source.line));
        }
        for _ in 0..outputs {
            let [literal] = source.literals(variables)?;
            graph.outputs.push((literal, source.line));
        }
        for variable in (inputs + 1..=inputs + gates).map(|variable| variable as u32) {
            let gate =
                if binary { source.packed_gate(2 * variable) } else { source.literals(variables) };
            graph.gates.push((gate?, source.line));
        }
        Ok(graph)
    }

    fn build(&self, [input_names, output_names]: &[Vec<Option<&str>>; 2]) -> Result<Logic, Fault> {
        // Each variable's place among the constant, the inputs and the gates, in that order.
        let mut places: HashMap<u32, u32> = HashMap::from([(0, 0)]);
        let set =
            self.inputs.iter().copied().chain(self.gates.iter().map(|(g, line)| (g[0], *line)));
        for ((literal, line), place) in set.zip(1..) {
            if literal % 2 == 1 || places.insert(literal / 2, place).is_some() {
                let cause = format!("literal {literal} is set twice, inverted or constant");
                return Err(Fault::at(line as usize, cause));
            }
        }
        let operands = self.gates.iter().flat_map(|&([_, a, b], line)| [(a, line), (b, line)]);
        let mut used = operands.chain(self.outputs.iter().copied());
        if let Some((literal, line)) =
            used.find(|(literal, _)| !places.contains_key(&(literal / 2)))
        {
            return Err(Fault::at(
                line as usize,
                format!("literal {literal} is used but never set"),
            ));
        }

        let place = |literal: Literal| places[&(literal / 2)] as usize;
        let first_gate = 1 + self.inputs.len();
        let uses = |gate: usize| {
            let operands = self.gates[gate].0[1..].iter();
            operands.filter_map(|&literal| place(literal).checked_sub(first_gate))
        };
        let order = dependency_order(self.gates.len(), uses).map_err(|gate| {
            let ([literal, ..], line) = self.gates[gate];
            Fault::at(line as usize, format!("literal {literal} depends on itself: a loop"))
        })?;

        let mut logic = Logic::new();
        let mut values = [vec![Wire::ZERO], add_inputs(&mut logic, input_names)].concat();
        values.resize(first_gate + self.gates.len(), Wire::ZERO);
        let value = |values: &[Wire], literal| values[place(literal)].inverted_if(literal % 2 == 1);
        for gate in order {
            let [_, a, b] = self.gates[gate].0;
            values[first_gate + gate] = logic.and(value(&values, a), value(&values, b));
        }
        let outputs = self.outputs.iter().map(|&(literal, _)| value(&values, literal));
        add_outputs(&mut logic, output_names, &outputs.collect::<Vec<_>>());
        Ok(logic)
    }
}

/// The names of the inputs and of the outputs, from lines such as `i3 name`.
fn read_symbols(
    text: &str,
    lines_before: u32,
    counts: [usize; 2],
) -> Result<[Vec<Option<&str>>; 2], Fault> {
    let mut names = counts.map(|count| vec![None; count]);
    for line in text::lines(text).take_while(|line| line.split().0 != "c") {
        let label = line.split().0;
        let place = ["i", "o"].iter().zip(&mut names).find_map(|(prefix, names)| {
            names.get_mut(label.strip_prefix(prefix)?.parse::<usize>().ok()?)
        });
        let cause = "expected the name of a port; do the header's counts disagree with the file?";
        let place = place.ok_or_else(|| Fault::at(lines_before as usize + line.number, cause))?;
        *place = Some(line.text[label.len()..].trim());
    }
    Ok(names)
}

/// Lines of text, between which binary gates may lie.
struct Source<'a> {
    rest: &'a [u8],
    line: u32,
}

impl<'a> Source<'a> {
    fn next_line(&mut self) -> Result<Line<'a>, Fault> {
        while let Some(bytes) = self.rest.split_inclusive(|&byte| byte == b'\n').next() {
            self.rest = &self.rest[bytes.len()..];
            self.line += 1;
            let text = str::from_utf8(bytes).map_err(|_| self.fault("expected a line of text"))?;
            if let Some(line) = text::lines(text).next() {
                return Ok(Line { number: self.line as usize, ..line });
            }
        }
        Err(self.truncated())
    }

    fn literals<const COUNT: usize>(&mut self, variables: u64) -> Result<[Literal; COUNT], Fault> {
        let (line, mut literals) = (self.next_line()?, Vec::<Literal>::with_capacity(COUNT));
        line.parse_all(line.words(), &mut literals)?;
        if let Some(literal) = literals.iter().find(|&&literal| u64::from(literal / 2) > variables)
        {
            return Err(line.fault(format!("literal {literal} is above the header's highest")));
        }
        literals.try_into().map_err(|found: Vec<_>| {
            line.fault(format!(
                "the header's counts call for {COUNT} literals, not {}",
                found.len()
            ))
        })
    }

    fn packed_gate(&mut self, out: Literal) -> Result<[Literal; 3], Fault> {
        let a = self.subtract_packed(out)?;
        Ok([out, a, self.subtract_packed(a)?])
    }

    /// Takes a number, stored seven bits to a byte, from `literal`.
    fn subtract_packed(&mut self, literal: Literal) -> Result<Literal, Fault> {
        let length = 1 + self.rest.iter().take(4).take_while(|&&byte| byte >= 128).count();
        let bytes = self.rest.split_off(..length).ok_or_else(|| self.truncated())?;
        let number = bytes.iter().rev().fold(0, |high, byte| high << 7 | u64::from(byte & 127));
        match u64::from(literal).checked_sub(number) {
            Some(difference) if bytes[length - 1] < 128 => Ok(difference as Literal),
            _ => Err(self.fault("the binary gates after this line are damaged")),
        }
    }

    fn truncated(&self) -> Fault {
        self.fault("the file ends before all that its header counts; is it truncated?")
    }

    fn fault(&self, cause: &str) -> Fault {
        Fault::at(self.line as usize, cause)
    }
}

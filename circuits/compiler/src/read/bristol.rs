//! Bristol Fashion and the older Bristol format, which differ in their headers.

use super::Fault;
use super::text::{Line, lines};
use super::wires::{Wires, check_claims, output};
use crate::{Logic, Wire};

pub fn read(text: &str) -> Result<(Logic, u64), Fault> {
    let mut lines = lines(text).peekable();
    let header = Header::read(&mut lines)?;
    let (mut logic, mut wires) = (Logic::new(), Wires::new(text));
    let mut next = 0;
    for &width in &header.inputs {
        wires.input(&mut logic, header.line, &Vec::from_iter(next..next + width))?;
        next += width;
    }

    let (mut numbers, mut gates, mut last) = (Vec::new(), 0, header.line);
    for line in lines {
        (gates, last) = (gates + 1, line);
        if gates > header.gates {
            return Err(line.fault(format!("the header counts only {} gates", header.gates)));
        }
        read_gate(line, &mut numbers, header.wires, &mut wires, &mut logic)?;
    }
    if gates < header.gates {
        return Err(last.fault(format!(
            "the file ends after {gates} gates, and the header counts {}; is it truncated?",
            header.gates
        )));
    }

    let mut next = header.wires - header.outputs.iter().sum::<i64>();
    for &width in &header.outputs {
        let port = (next..next + width).map(|id| {
            wires.find(id).ok_or_else(|| {
                header
                    .line
                    .fault(format!("the header makes wire {id} an output, but it is never set"))
            })
        });
        output(&mut logic, &port.collect::<Result<Vec<_>, _>>()?);
        next += width;
    }
    Ok((logic, gates))
}

struct Header<'a> {
    line: Line<'a>,
    gates: u64,
    wires: i64,
    inputs: Vec<i64>,
    outputs: Vec<i64>,
}

impl<'a> Header<'a> {
    fn read(
        lines: &mut std::iter::Peekable<impl Iterator<Item = Line<'a>>>,
    ) -> Result<Self, Fault> {
        let line = lines.next().ok_or_else(|| Fault::general("the file is empty"))?;
        let mut counts: Vec<u64> = Vec::new();
        line.parse_all(line.words(), &mut counts)?;
        let [gates, wires] = counts[..] else {
            return Err(line.fault("expected the numbers of gates and of wires"));
        };
        check_claims(line.number, gates, 0)?;

        let second = lines.next().ok_or_else(|| line.fault("the header is truncated"))?;
        // Only in the old format is the third line a gate, which ends in a name.
        let third = lines.next_if(|line| line.text.ends_with(|last: char| last.is_ascii_digit()));
        let (inputs, outputs) = match (third, &widths(second)?[..]) {
            (Some(third), _) => (counted_widths(second)?, counted_widths(third)?),
            (None, &[first, second, output]) => (vec![first, second], vec![output]),
            (None, _) => return Err(second.fault("expected the widths of the outputs next")),
        };

        let [input_wires, output_wires] =
            [&inputs, &outputs].map(|widths| widths.iter().sum::<i64>() as u64);
        check_claims(second.number, gates, input_wires + output_wires)?;
        match i64::try_from(wires) {
            Ok(count) if wires >= input_wires.max(output_wires) => {
                Ok(Self { line, gates, wires: count, inputs, outputs })
            }
            _ => Err(line.fault(format!("the header's {wires} wires disagree with its ports"))),
        }
    }
}

fn widths(line: Line) -> Result<Vec<i64>, Fault> {
    line.words().map(|word| line.parse::<u32>(word).map(i64::from)).collect()
}

fn counted_widths(line: Line) -> Result<Vec<i64>, Fault> {
    let mut widths = widths(line)?;
    let count = widths.remove(0);
    if count != widths.len() as i64 {
        let found = widths.len();
        return Err(line.fault(format!("the line counts {count} values but gives {found} widths")));
    }
    Ok(widths)
}

fn read_gate(
    line: Line,
    numbers: &mut Vec<i64>,
    wire_count: i64,
    wires: &mut Wires,
    logic: &mut Logic,
) -> Result<(), Fault> {
    let mut words = line.words();
    let name = words.next_back().unwrap_or_default();
    if name.ends_with(|last: char| last.is_ascii_digit()) && name.parse::<u64>().is_ok() {
        return Err(line.fault("the gate has no name; is the line truncated?"));
    }
    line.parse_all(words, numbers)?;
    let (inputs, outputs) = match numbers[..] {
        [inputs @ 0..=i64::MAX, outputs @ 0..=i64::MAX, ref ids @ ..]
            if inputs.checked_add(outputs) == Some(ids.len() as i64) =>
        {
            ids.split_at(inputs as usize)
        }
        _ => return Err(line.fault("the gate's counts disagree with the wires that it lists")),
    };
    if let Some(id) = outputs.iter().find(|id| !(0..wire_count).contains(id)) {
        return Err(line.fault(format!("wire {id} is outside the header's {wire_count} wires")));
    }

    let get = |id| wires.get(line, id);
    let value = match (name, inputs, outputs.len()) {
        ("XOR", &[a, b], 1) => logic.xor(get(a)?, get(b)?),
        ("AND", &[a, b], 1) => logic.and(get(a)?, get(b)?),
        ("OR", &[a, b], 1) => logic.or(get(a)?, get(b)?),
        ("INV" | "NOT", &[a], 1) => !get(a)?,
        ("EQW", &[a], 1) => get(a)?,
        ("EQ", &[value @ (0 | 1)], 1) => Wire::constant(value == 1),
        ("EQ", &[value], 1) => return Err(line.fault(format!("EQ takes 0 or 1, not {value}"))),
        ("MAND", _, count) if inputs.len() == 2 * count => {
            let operands = wires.get_all(line, inputs)?;
            return outputs.iter().enumerate().try_for_each(|(index, &out)| {
                wires.set(line, out, logic.and(operands[index], operands[count + index]))
            });
        }
        ("XOR" | "AND" | "OR" | "INV" | "NOT" | "EQW" | "EQ" | "MAND", _, count) => {
            let inputs = inputs.len();
            return Err(
                line.fault(format!("{name} cannot have {inputs} inputs and {count} outputs"))
            );
        }
        _ => return Err(line.unknown_gate(name)),
    };
    wires.set(line, outputs[0], value)
}

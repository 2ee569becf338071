//! The receiver's two files: the program, and the answer that it redeemed.
//!
//! Each is a magic number and a version, then fields that start with their 64-bit length.

use crate::{Error, Garbled, Plan, Word};

pub const VERSION: u32 = 1;
const PROGRAM: Format = Format { magic: b"\x89HUSHOTP", name: "a one-time program" };
const ANSWER: Format = Format { magic: b"\x89HUSHANS", name: "the answer to a one-time program" };

pub struct Program {
    /// Says where to redeem it. It is opaque here.
    pub note: Vec<u8>,
    pub netlist: Vec<u8>,
    pub plan: Plan,
    pub garbled: Garbled,
}

impl Program {
    pub fn to_bytes(&self) -> Vec<u8> {
        let owners: Vec<_> = self.plan.is_senders.iter().map(|&it| u8::from(it)).collect();
        let Garbled { key, tables, checks } = &self.garbled;
        let (tables, checks) = (tables.as_flattened(), checks.as_flattened().as_flattened());
        PROGRAM.write(&[&self.note, &self.netlist, &owners, key, tables, checks])
    }

    pub fn parse(file: &[u8]) -> Result<Self, Error> {
        let [note, netlist, owners, key, tables, checks] = PROGRAM.read(file)?;
        let plan = Plan::new(netlist, &Vec::from_iter(owners.iter().map(|&it| it != 0)))?;
        let garbled = Garbled {
            key: key.try_into().map_err(|_| Error::Length)?,
            tables: exactly(tables, plan.table_rows)?.into(),
            checks: pairs(checks, plan.outputs.len())?.into(),
        };
        Ok(Self { note: note.into(), netlist: netlist.into(), plan, garbled })
    }

    /// The file for what the one-time memory has answered.
    pub fn answer_file(&self, answer: &[u8]) -> Vec<u8> {
        ANSWER.write(&[&self.garbled.key, answer])
    }

    pub fn run(&self, answer_file: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let [key, answer] = ANSWER.read(answer_file)?;
        if key != self.garbled.key {
            return Err(Error::OtherProgram);
        }
        crate::evaluate(&self.plan, &self.garbled, pairs(answer, self.plan.receiver_slots.len())?)
    }
}

struct Format {
    magic: &'static [u8; 8],
    name: &'static str,
}

impl Format {
    fn write(&self, fields: &[&[u8]]) -> Vec<u8> {
        let mut file = [&self.magic[..], &VERSION.to_le_bytes()].concat();
        for field in fields {
            file.extend((field.len() as u64).to_le_bytes());
            file.extend(*field);
        }
        file
    }

    fn read<'a, const N: usize>(&self, file: &'a [u8]) -> Result<[&'a [u8]; N], Error> {
        let rest = file.strip_prefix(self.magic).ok_or(Error::Foreign(self.name))?;
        let (version, mut rest) = rest.split_first_chunk().ok_or(Error::Length)?;
        if *version != VERSION.to_le_bytes() {
            return Err(Error::Version(u32::from_le_bytes(*version)));
        }
        let mut fields = [&[][..]; N];
        for field in &mut fields {
            let (length, tail) = rest.split_first_chunk().ok_or(Error::Length)?;
            let length = u64::from_le_bytes(*length) as usize;
            (*field, rest) = tail.split_at_checked(length).ok_or(Error::Length)?;
        }
        rest.is_empty().then_some(fields).ok_or(Error::Length)
    }
}

fn exactly(bytes: &[u8], count: usize) -> Result<&[Word], Error> {
    let (words, rest) = bytes.as_chunks();
    (words.len() == count && rest.is_empty()).then_some(words).ok_or(Error::Length)
}

fn pairs(bytes: &[u8], count: usize) -> Result<&[[Word; 2]], Error> {
    Ok(exactly(bytes, 2 * count)?.as_chunks().0)
}

//! Lines and words, as all the text formats have them.

use std::borrow::Cow;
use std::str::{FromStr, SplitAsciiWhitespace};

use super::Fault;

pub type Text<'a> = Cow<'a, str>;

pub fn decode(file: &[u8]) -> Text<'_> {
    let text = encoding_rs::UTF_8.decode(file).0;
    if text.contains('\n') { text } else { text.replace('\r', "\n").into() }
}

/// The lines that say something, without their `#` or `//` comments.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    text.lines().zip(1..).filter_map(|(line, number)| {
        let bytes = line.as_bytes();
        let comment = memchr::memchr2_iter(b'#', b'/', bytes)
            .find(|&index| matches!(bytes[index..], [b'#', ..] | [b'/', b'/', ..]));
        let text = line[..comment.unwrap_or(line.len())].trim();
        (!text.is_empty()).then_some(Line { number, text })
    })
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn words(self) -> SplitAsciiWhitespace<'a> {
        self.text.split_ascii_whitespace()
    }

    /// The first word, and the others.
    pub fn split(self) -> (&'a str, SplitAsciiWhitespace<'a>) {
        let mut words = self.words();
        (words.next().unwrap_or_default(), words)
    }

    pub fn fault(self, cause: impl Into<String>) -> Fault {
        Fault::at(self.number, cause)
    }

    pub fn parse<T: FromStr>(self, word: &str) -> Result<T, Fault> {
        word.parse().map_err(|_| self.fault(format!("expected a number, found {}", quote(word))))
    }

    /// Parses `words` into a list that the caller reuses from line to line.
    pub fn parse_all<T: FromStr>(
        self,
        words: impl Iterator<Item = &'a str>,
        numbers: &mut Vec<T>,
    ) -> Result<(), Fault> {
        numbers.clear();
        for word in words {
            numbers.push(self.parse(word)?);
        }
        Ok(())
    }

    pub fn unknown_gate(self, name: &str) -> Fault {
        self.fault(format!("unknown gate {}", quote(name)))
    }

    pub fn wrong_wire_count(self, gate: &str, found: usize) -> Fault {
        self.fault(format!("gate {gate} cannot have {found} wires; is the line truncated?"))
    }
}

/// Quotes a word of the file, which may be binary rubbish of any length.
pub fn quote(word: &str) -> String {
    format!("{:?}", word.chars().take(40).collect::<String>())
}

use hushgate_netlist::*;

fn header(gates: u64) -> Header {
    let (inputs, outputs) = (vec![Port::plain("a", 3)], vec![Port::plain("b", 1)]);
    Header { inputs, outputs, gates, slots: 5, programmed: false }
}

fn file_of(header: &Header, gate: Gate) -> Vec<u8> {
    let (mut file, mut writer) = (header.to_bytes(), BlockWriter::default());
    (0..header.gates).for_each(|_| writer.write(gate, &mut file));
    file
}

fn file(gates: u64) -> Vec<u8> {
    file_of(&header(gates), Gate::new(Operation::And, 0, 1, 3))
}

/// The hash and the number of gates, from pieces of `piece` bytes.
fn stream(file: &[u8], piece: usize) -> Result<(Hash, u64), Error> {
    let (mut parser, mut header, mut gates) = (Parser::new(), None, 0);
    for bytes in file.chunks(piece) {
        parser.push(bytes);
        while let Some(item) = parser.pull()? {
            match item {
                Item::Header(found) => header = Some(found),
                Item::Block { index, bytes } => {
                    assert_eq!(index * BLOCK_GATES, gates);
                    gates += GateBlock::parse(header.as_ref().unwrap(), bytes)?.gates.len();
                }
            }
        }
    }
    Ok((parser.finish()?, gates as u64))
}

#[test]
fn a_stream_in_any_pieces_gives_the_whole_file() {
    let block = BLOCK_GATES as u64;
    for gates in [0, 1, block - 1, block, block + 1, 3 * block] {
        let file = file(gates);
        assert_eq!(split(&file).unwrap().0, header(gates));
        for piece in [1, 7, 4096, file.len()] {
            assert_eq!(stream(&file, piece), Ok((hash(&file), gates)));
        }
    }
}

#[test]
fn a_file_of_the_wrong_length_is_refused() {
    let file = file(3);
    for length in 0..file.len() {
        assert_eq!(stream(&file[..length], 5), Err(Error::Truncated));
        assert_eq!(split(&file[..length]).err(), Some(Error::Truncated));
    }
    let longer = [&file[..], &[0]].concat();
    assert_eq!(stream(&longer, 5), Err(Error::TrailingBytes));
    assert_eq!(split(&longer).err(), Some(Error::TrailingBytes));
}

#[test]
fn a_changed_bit_is_refused_or_changes_the_hash() {
    let file = file(3);
    for bit in 0..8 * file.len() {
        let mut changed = file.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        assert_ne!(stream(&changed, 9).map(|(hash, _)| hash), Ok(hash(&file)));
    }
}

#[test]
fn gates_stay_within_the_slots_and_the_programming() {
    let refusal =
        |header: &Header, gate| stream(&file_of(header, gate), 64).unwrap_err().to_string();
    for [a, b, out] in [[5, 0, 0], [0, 5, 0], [0, 0, 5]] {
        assert!(refusal(&header(1), Gate::new(Operation::Xor, a, b, out)).contains("slot"));
    }
    let mut programmed = Header { programmed: true, ..header(2) };
    programmed.inputs.push(Port::plain(PROGRAMMING_PORT, 7));
    assert!(refusal(&programmed, Gate::new(Operation::Table, 0, 1, 3)).contains("programming"));
    assert!(refusal(&header(1), Gate::new(Operation::Swap, 0, 1, 3)).contains("programming"));
}

#[test]
fn a_bad_header_names_its_cause() {
    let twice = vec![Port::plain("a", 1), Port::plain("a", 1)];
    for (bad, cause) in [
        (header(1 << 40), "1099511627776 gates"),
        (Header { slots: u32::MAX, ..header(0) }, "wires in use at once"),
        (Header { slots: 3, ..header(0) }, "do not fit"),
        (Header { programmed: true, ..header(0) }, "programming port"),
        (Header { inputs: twice, ..header(0) }, "occurs twice"),
        (Header { inputs: vec![Port::plain("a", 0)], ..header(0) }, "no wires"),
    ] {
        let message = Header::parse(&bad.to_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let mut newer = file(0);
    newer[MAGIC.len()] = 2;
    assert_eq!(Header::parse(&newer), Err(Error::Version(2)));
    assert_eq!(Header::parse(b"1 3\n"), Err(Error::NotANetlist));
}

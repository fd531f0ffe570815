//! Seeded properties of the parser.

use mpispec::trace::{Direction, Record};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

#[path = "../support/seeded.rs"]
mod seeded;

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn a_damaged_log_gives_a_report_or_an_error(cuts in vec(any::<(Index, u8, Index)>(), 1..6)) {
        let mut log = per_rank("comm-n4", 4).concat().into_bytes();
        for (at, removed, with) in cuts {
            let pieces: [&[u8]; 9] =
                [b"", b":", b"\n", b"\0", b"\xff", b"-1", b"4294967296", b"99999999999999999999", b"[1,7]<stderr>:"];
            let at = at.index(log.len());
            log.splice(at..(at + usize::from(removed % 8)).min(log.len()), with.get(&pieces).to_vec());
        }
        prop_assert!(!check(&[log]).map_or_else(|error| error, |report| report.text).is_empty());
    }

    #[test]
    fn a_printed_record_reads_back(
        (rank, peer, kind) in (0..1u32 << 31, 0..1u32 << 31, 0..3usize),
        (tag, count, type_size) in any::<(i64, u32, u16)>(),
        (before, name) in ("[ -~]{0,20}", "[a-z0-9_: ]{0,20}"),
    ) {
        let line = format!(
            "{before}[starpu_mpi] :{rank}:<--:{peer}:{}:{tag}:{name}:0x1:{count}:{type_size}:f:9\n",
            42 + kind
        );
        let expected = Record {
            rank,
            direction: Direction::Receive,
            peer: Some(peer),
            kind,
            tag,
            bytes: u64::from(count) * u64::from(type_size),
            communicator: name.as_bytes(),
            buffer: b"0x1",
        };
        prop_assert_eq!(STARPU.record(line.as_bytes()), Ok(Some(expected)));
    }

    #[test]
    fn one_wrong_byte_never_hides_a_record(at: Index, byte: u8) {
        let mut line = record(3, "-->", 1, 43, 7, 4).into_bytes();
        *at.get_mut(&mut line) = byte;
        prop_assert_ne!(STARPU.record(&line), Ok(None));
    }

    /// `mpirun` may end a block anywhere, and go on with any rank.
    #[test]
    fn tagged_blocks_read_like_the_files_they_came_from(
        blocks in vec((0..4usize, 1..300usize), 0..60),
        padding in " ?",
    ) {
        let logs = per_rank("comm-n4", 4);
        let mut left: Vec<_> = logs.iter().map(String::as_str).collect();
        let mut merged = String::new();
        for (rank, length) in blocks.into_iter().chain((0..4).map(|rank| (rank, usize::MAX))) {
            let (block, rest) = left[rank].split_at(length.min(left[rank].len()));
            left[rank] = rest;
            for line in block.split_inclusive('\n') {
                merged += &format!("[1,{rank}]<stderr>:{padding}{line}");
            }
        }
        let report = check(&[merged]).unwrap();
        prop_assert!(report.passed && !report.text.contains("note"), "{}", report.text);
        assert_has(&report.text, &["46 records", "ranks: 4", "6 / 24", "2 / 8"]);
    }
}

//! What passes and what fails.

use super::*;

#[test]
fn every_sample_passes_alone_and_together() {
    let mut samples = 0;
    for entry in fs::read_dir(sample("")).unwrap() {
        let report = trace::check(&[entry.unwrap().path()], &STARPU, None).unwrap();
        assert!(report.passed && !report.text.contains("note:"), "{}", report.text);
        samples += 1;
    }
    let together = trace::check(&[sample("")], &STARPU, None).unwrap();
    assert!(together.passed);
    assert_eq!((samples, together.text.matches("ranks: ").count()), (7, 7));
}

#[test]
fn the_matrix_counts_data_and_not_envelopes() {
    let expected = "\
StarPU-MPI, 14 records in 2 files
ranks: 2 (0-1)

messages / bytes sent in MPI_COMM_WORLD
           to 0  to 1
  from 0      .     .
  from 1  2 / 8     .

pass: 2 messages received as sent
";
    assert_eq!(check(&per_rank("sync-n2", 2)).unwrap().text, expected);
}

#[test]
fn a_wide_matrix_is_a_list() {
    let hop = |from| {
        let to = (from + 1) % 100;
        [42, 43]
            .map(|kind| record(from, "-->", to, kind, 1, 8) + &record(to, "<--", from, kind, 1, 8))
    };
    let log: String = (0..100).flat_map(hop).collect();
    assert_verdict(check(&[log]), true, &["ranks: 100 (0-99)", "from 99   to 0  1 / 8\n"]);
}

/// Spoils each record of a send or a completed receive in turn, given the fields of its line and
/// the lines of its file; `spoil` returns whether it found something to do.
fn assert_each_fails(spoil: impl Fn(&mut Vec<Vec<String>>, usize, usize) -> bool) {
    let merged = vec![read("stencil5-n2.tagged.log")];
    let mut spoiled = 0;
    for logs in [merged, per_rank("sync-n2", 2), per_rank("comm-n4", 4), per_rank("cholesky-n4", 4)]
    {
        for (file, log) in logs.iter().enumerate() {
            let split = |line: &str| line.split(':').map(String::from).collect::<Vec<_>>();
            let lines: Vec<_> = log.lines().map(split).collect();
            for (index, fields) in lines.iter().enumerate() {
                let arrow = fields.iter().position(|field| field == "-->" || field == "<--");
                let Some(arrow) = arrow.filter(|&arrow| fields[arrow + 1] != "-1") else {
                    continue;
                };
                let (mut logs, mut lines) = (logs.clone(), lines.clone());
                if spoil(&mut lines, index, arrow) {
                    logs[file] = lines.iter().map(|fields| fields.join(":") + "\n").collect();
                    assert!(!check(&logs).unwrap().passed, "passed without {}", fields.join(":"));
                    spoiled += 1;
                }
            }
        }
    }
    assert!(spoiled > 100, "only {spoiled} records were spoiled");
}

#[test]
fn any_dropped_record_fails() {
    assert_each_fails(|lines, index, _| !lines.remove(index).is_empty());
}

#[test]
fn any_repeated_record_fails() {
    assert_each_fails(|lines, index, _| {
        lines.insert(index, lines[index].clone());
        true
    });
}

#[test]
fn any_retagged_record_fails() {
    assert_each_fails(|lines, index, arrow| {
        lines[index][arrow + 3].push('1');
        true
    });
}

#[test]
fn any_resized_data_fails() {
    assert_each_fails(|lines, index, arrow| {
        lines[index][arrow + 6].push('0');
        lines[index][arrow + 2] != "42"
    });
}

#[test]
fn any_swap_within_a_sequence_fails() {
    assert_each_fails(|lines, index, arrow| {
        let (sequence, tag) = lines[index].split_at(arrow + 3);
        let is_next = |line: &Vec<_>| line.starts_with(sequence) && line[arrow + 3] != tag[0];
        let next = lines[index..].iter().position(is_next);
        next.map(|next| lines.swap(index, index + next)).is_some()
    });
}

#[test]
fn the_first_divergence_is_shown_side_by_side() {
    let log = |rank, direction, tags: [i64; 7]| {
        tags.map(|tag| record(rank, direction, 1 - rank, 42, tag, 32)).concat()
    };
    let sender = log(0, "-->", [1, 2, 3, 4, 5, 6, 7]);
    let receiver = "hello\n".to_owned() + &log(1, "<--", [1, 2, 3, 5, 4, 6, 7]);
    let text = check(&[sender, receiver]).unwrap().text;
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = "FAIL envelope from rank 0 to rank 1 in MPI_COMM_WORLD: \
        7 sent, 7 received; message 4 differs \
        sent by rank 0 | received by rank 1 \
        0.log:4 | 1.log:5 \
        line 2: tag 2 | line 3: tag 2 \
        line 3: tag 3 | line 4: tag 3 \
        > line 4: tag 4 | line 5: tag 5 \
        line 5: tag 5 | line 6: tag 4 \
        line 6: tag 6 | line 7: tag 6 \
        fail: 1 difference";
    assert!(words.ends_with(expected), "{text}");
}

/// Rank 0 sends each kind and tag, and rank 1 receives them in the same order.
fn exchange(messages: &[(u32, i64)]) -> String {
    let both =
        |&(kind, tag)| record(0, "-->", 1, kind, tag, 4) + &record(1, "<--", 0, kind, tag, 4);
    messages.iter().map(both).collect()
}

#[test]
fn data_needs_an_unconsumed_envelope_with_its_tag() {
    let unannounced = |messages: &[_], place| {
        assert_verdict(check(&[exchange(messages)]), false, &["no unconsumed envelope", place]);
    };
    unannounced(&[(43, 7), (42, 7)], "--> 0.log:2");
    unannounced(&[(42, 8), (44, 7)], "--> 0.log:4");
    unannounced(&[(42, 7), (43, 7), (43, 7)], "--> 0.log:6");
    assert_verdict(check(&[exchange(&[(42, 7), (42, 8), (43, 8), (44, 7)])]), true, &[]);
}

#[test]
fn a_ready_envelope_announces_no_data() {
    let ready = record(1, "-->", 0, 42, 7, 32) + &record(0, "<--", 1, 42, 7, 32);
    let reply = record(1, "-->", 0, 43, 7, 4) + &record(0, "<--", 1, 43, 7, 4);
    let log = exchange(&[(42, 7)]) + &ready + &exchange(&[(44, 7)]) + &reply;
    assert_verdict(check(&[log]), false, &["FAIL data from rank 1 to rank 0", "0.log:8"]);
}

#[test]
fn an_envelope_without_data_is_noted() {
    assert_verdict(check(&[exchange(&[(42, 7)])]), true, &["envelope: 1 receive that no message"]);
}

#[test]
fn synchronous_data_is_not_ordinary_data() {
    let log =
        exchange(&[(42, 7)]) + &record(0, "-->", 1, 44, 7, 4) + &record(1, "<--", 0, 43, 7, 4);
    assert_verdict(check(&[log]), false, &["FAIL data", "FAIL synchronous data"]);
}

#[test]
fn any_missing_rank_fails() {
    for name in ["stencil5-n4", "cholesky-n4", "comm-n4"] {
        for rank in 0..4 {
            let mut logs = per_rank(name, 4);
            logs.remove(rank);
            let hint = format!("rank {rank} has no records here");
            assert_verdict(
                check(&logs),
                false,
                &[if name == "comm-n4" { "nothing" } else { &hint }],
            );
        }
    }
}

#[test]
fn communicators_of_one_name_in_an_untagged_log_are_compared_in_any_order() {
    let logs = per_rank("comm-n4", 4);
    let mut ranks: Vec<_> = logs.iter().map(|log| log.split_inclusive('\n')).collect();
    let mut log: String = ranks.remove(0).collect();
    for _ in 0..20 {
        log.extend(ranks.iter_mut().filter_map(Iterator::next));
    }
    assert_verdict(check(&[&log]), true, &["order was not checked in (unnamed)"]);
    let retagged = log.replacen(":-->:1:44:22:", ":-->:1:44:23:", 1);
    assert_verdict(check(&[retagged]), false, &["one has no partner", "line 8: tag 23, 4 bytes"]);
}

//! The checker leaves out iterations that repeat an earlier one, and its verdict stays the same.

use mpispec::world::Thoroughness;

use crate::support::{check, phase, refused, valid};

const LONG: usize = 10_000_000;
const WINDOW: &str = "{ call = 'win_create', type = 'int', count = 4, as = 'w' },";
const FENCE: &str = "{ call = 'win_fence', win = 'w' },";

fn looped(times: impl std::fmt::Display, steps: &str) -> String {
    format!("{{ for = 'k in 0..{times}', steps = [{steps}] }},")
}

fn on(rank: usize, steps: &str) -> String {
    format!("{{ if = 'rank == {rank}', steps = [{steps}] }},")
}

fn send(dest: &str) -> String {
    format!("{{ call = 'send', dest = '{dest}', type = 'int', count = 1 }},")
}

fn recv(source: &str) -> String {
    format!("{{ call = 'recv', source = '{source}', type = 'int', count = 1 }},")
}

fn locked(kind: &str, target: &str, steps: &str) -> String {
    format!(
        "{{ call = 'win_lock', win = 'w', target = '{target}', lock = '{kind}' }}, {steps}
         {{ call = 'win_unlock', win = 'w', target = '{target}' }},"
    )
}

fn bare_access(call: &str) -> String {
    format!("{{ call = '{call}', win = 'w', target = 0, type = 'int', count = 1 }},")
}

fn access(call: &str, kind: &str) -> String {
    locked(kind, "0", &bare_access(call))
}

#[test]
fn a_loop_that_repeats_itself_is_proved_whole() {
    let sum = "{ call = 'allreduce', op = 'sum', type = 'int', count = 1 },";
    let typed = "{ call = 'bcast', root = 0, type = 'vector(2, 1, 2, int)', count = 1 },";
    for steps in [
        looped(LONG, sum),
        looped(LONG, typed),
        looped(3000, &looped(3000, sum).replace("k in", "j in")),
        on(0, &looped(LONG, &send("1"))) + &on(1, &looped(LONG, &recv("0"))),
        WINDOW.to_owned() + &looped(LONG, &access("put", "exclusive")),
        [WINDOW, FENCE, &looped(LONG, &(on(1, &bare_access("put")) + FENCE))].concat(),
    ] {
        assert_eq!(check(&phase(&steps), 2), Ok(Thoroughness::Whole), "{steps}");
    }
}

#[test]
fn mistakes_at_the_end_of_a_long_loop_are_found() {
    let unequal = on(0, &looped(LONG + 1, &send("1"))) + &on(1, &looped(LONG, &recv("0")));
    refused(&unequal, 2, "never matched");
    let barriers = looped(LONG, "{ call = 'barrier' },");
    refused(&(barriers + &send("1 - rank") + &recv("1 - rank")), 2, "deadlock");
}

#[test]
fn iterations_that_do_not_line_up_are_all_simulated() {
    let pairs =
        |sends| on(0, &looped(sends, &send("1").repeat(2))) + &on(1, &looped(200, &recv("0")));
    valid(&pairs(100), 2);
    refused(&pairs(200), 2, "never matched");
}

#[test]
fn iterations_that_use_up_earlier_messages_are_all_simulated() {
    let sends = on(0, &looped(100, &send("1").replace("send", "isend")));
    let steps = |receives| {
        let round = on(1, &recv("0")) + "{ call = 'barrier' },";
        [&sends, &looped(receives, &round), "{ call = 'waitall' },"].concat()
    };
    valid(&steps(100), 2);
    refused(&steps(101), 2, "deadlock");
}

#[test]
fn an_iteration_that_joins_an_earlier_collective_stands_for_no_other() {
    let (start, wait) = ("{ call = 'start', request = 'r' },", "{ call = 'wait', request = 'r' },");
    let round = on(1, &[start, wait].concat()) + "{ call = 'barrier' },";
    let steps = |rounds| {
        let made = "{ call = 'barrier_init', as = 'r' },";
        [made, &on(0, start), &looped(rounds, &round), &on(0, wait)].concat()
    };
    valid(&steps(1), 2);
    refused(&steps(100), 2, "deadlock");
}

#[test]
fn iterations_that_change_a_rank_are_all_simulated() {
    let idle = "{ call = 'send_init', dest = 'proc_null', type = 'int', count = 10000000 },";
    valid(&looped(20, idle), 2);
    refused(&looped(1000, idle), 2, "limit");
}

#[test]
fn no_iteration_with_a_wildcard_stands_for_another() {
    let round = on(0, &recv("any_source")) + &on(1, &send("0").replace("send", "ssend"));
    assert_eq!(check(&phase(&looped(LONG, &round)), 2), Ok(Thoroughness::Unfinished));
}

#[test]
fn a_conflict_with_the_next_iteration_is_found() {
    let barrier = "{ call = 'barrier' },";
    let round = on(0, &access("put", "shared")) + barrier + &on(1, &access("get", "shared"));
    refused(&(WINDOW.to_owned() + &looped(LONG, &round)), 2, "conflict");
    let ordered = WINDOW.to_owned() + &looped(LONG, &(round + barrier));
    assert_eq!(check(&phase(&ordered), 2), Ok(Thoroughness::Whole));
}

#[test]
fn a_conflict_in_a_fence_epoch_that_spans_two_iterations_is_found() {
    let round = on(0, &bare_access("put")) + FENCE + &on(1, &bare_access("get"));
    refused(&[WINDOW, FENCE, &looped(LONG, &round), FENCE].concat(), 2, "conflict");
}

#[test]
fn an_order_that_takes_many_iterations_counts() {
    let shift = "{ call = 'sendrecv', dest = '(rank + 1) % size', source = '(rank - 1) % size', \
        type = 'int', count = 1 },";
    let relay = |rounds| {
        let (put, get) = (on(0, &access("put", "shared")), on(23, &access("get", "shared")));
        [WINDOW, &put, &looped(rounds, shift), &get].concat()
    };
    valid(&relay(23), 24);
    refused(&relay(22), 24, "conflict");
}

#[test]
fn locks_that_deadlock_in_some_iteration_are_still_tried() {
    let crossed = locked("exclusive", "rank", &locked("exclusive", "1 - rank", ""));
    let round = locked("shared", "rank", "{ call = 'win_sync', win = 'w' },") + &crossed;
    refused(&(WINDOW.to_owned() + &looped(1000, &round)), 2, "deadlock");
}

mod properties {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    /// Steps for three ranks, most of which are valid by themselves.
    fn steps(most: usize) -> impl Strategy<Value = String> {
        let message = (0..3usize, 1..3usize, select(&["send", "ssend"][..])).prop_map(
            |(from, shift, call)| {
                let to = (from + shift) % 3;
                let sent = send(&to.to_string()).replace("send", call);
                (on(from, &sent), on(to, &recv(&from.to_string())))
            },
        );
        let kinds = (select(&["put", "get"][..]), select(&["shared", "exclusive"][..]));
        let piece = prop_oneof![
            20 => message.clone().prop_map(|(sent, received)| sent + &received),
            1 => message.clone().prop_map(|halves| halves.0),
            1 => message.prop_map(|halves| halves.1),
            5 => Just("{ call = 'barrier' },".to_owned()),
            20 => (0..3usize, kinds).prop_map(|(rank, (call, lock))| on(rank, &access(call, lock))),
        ];
        vec(piece, 0..most).prop_map(|pieces| pieces.concat())
    }

    fn fenced_steps(most: usize) -> impl Strategy<Value = String> {
        let asserts = select(&["mode_noput", "mode_nostore", "mode_noprecede"][..]);
        let piece = prop_oneof![
            10 => Just(FENCE.to_owned()),
            2 => asserts.prop_map(|it| FENCE.replace("}", &format!(", assert = '{it}' }}"))),
            1 => Just(on(1, FENCE)),
            2 => Just("{ call = 'barrier' },".to_owned()),
            4 => select(&["load", "store"][..])
                .prop_map(|call| on(0, &format!("{{ call = '{call}', win = 'w' }},"))),
            10 => (0..3usize, select(&["put", "get"][..]))
                .prop_map(|(rank, call)| on(rank, &bare_access(call))),
        ];
        vec(piece, 0..most).prop_map(|pieces| pieces.concat())
    }

    fn programs() -> impl Strategy<Value = [String; 3]> {
        let fenced = [fenced_steps(3), fenced_steps(6), fenced_steps(3)]
            .prop_map(|[before, round, after]| [FENCE.to_owned() + &before, round, after + FENCE]);
        prop_oneof![[steps(3), steps(6), steps(3)], fenced]
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn the_verdict_is_that_of_all_iterations(
            [before, round, after] in programs(),
            times in select(&["20", "20", "20", "(20 + rank)", "(20 - 4 * rank)"][..]),
        ) {
            // A loop that reads its name is simulated in full.
            let verdict = |condition: &str| {
                let round = format!("{round} {{ call = 'barrier', if = '{condition}' }},");
                let steps = [WINDOW, &before, &looped(times, &round), &after].concat();
                check(&phase(&steps), 3).ok()
            };
            prop_assert_eq!(verdict("rank < 0"), verdict("k < 0"));
        }
    }
}

//! Network counters on the made-up hosts of `scripts/lab/hosts`, from the kernel and from the PAPI
//! of `scripts/lab/build papi`.

#[allow(dead_code)]
#[path = "e2e/support.rs"]
mod support;

use support::{Project, RUNNER, Ran, repository, setting};

fn showcase(name: &str) -> Project {
    Project::with_spec(&std::fs::read_to_string(repository().join("specs").join(name)).unwrap())
}

/// Runs a shell script in which `run RANKS [WRAPPER...]` launches the project's spec.
fn on_hosts(project: &Project, hosts: usize, script: &str) -> Ran {
    let run = r#"run() { $MPIRUN -n "$@" "$RUNNER" specs --snapshots off --json report.json; }"#;
    let mut command = project.command(repository().join("scripts/lab/hosts").to_str().unwrap());
    command.env("RUNNER", RUNNER).env("IB", repository().join("runner/tests/lab/with-infiniband"));
    command.env("MPISPEC_PAPI", setting("MPISPEC_LAB") + "/papi/lib/libpapi.so");
    Ran::from(command.args([&hosts.to_string(), "bash", "-c", &format!("{run}\n{script}")]))
}

/// The first number in a row of the table of counter by case.
fn first_sum(ran: &Ran, counter: &str) -> u64 {
    let row = ran.output.lines().find_map(|line| line.trim().strip_prefix(counter));
    row.and_then(|row| row.split_whitespace().next()?.parse().ok()).expect(&ran.output)
}

/// Two scatters and a gather of 10,000 doubles.
const BYTES_OF_A_WORKER: u64 = 3 * 8 * 10_000;

#[test]
#[ignore = "needs the lab: make test-lab"]
fn twenty_runs_raise_no_false_alarm() {
    let project = showcase("network-counters.toml");
    for run in 0..20 {
        // Without a shared folder the barriers are messages, as on a real cluster.
        let script = if run % 2 == 0 { "run 3" } else { "MPISPEC_OWN_TMP=1 run 3" };
        on_hosts(&project, 3, script).exits(0).says("OK: 9 pass");
    }
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn stray_traffic_fails() {
    // Datagrams from the root's host for an address that no one has, which end at the bridge.
    let script = "ip link set data address 02:00:00:00:00:01
        ip -n host0 neighbour add 10.1.0.200 lladdr 02:00:00:00:00:01 dev data
        ip netns exec host0 bash -c 'exec dd if=/dev/zero bs=1400 >/dev/udp/10.1.0.200/9' &
        trap \"kill $!\" EXIT
        run 3";
    let ran = on_hosts(&showcase("network-counters.toml"), 3, script);
    ran.exits(1).says("rank 0, sent: expected ").says("it takes 90 % to pass and 50 % to warn");
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn a_shared_device_counts_once() {
    let project = showcase("network-counters.toml");
    // Ranks 1 and 3 share a host, and rank 2 is on the root's.
    let ran = on_hosts(&project, 2, "run 4");
    assert_eq!(first_sum(ran.exits(0).says("OK: 9 pass"), "sent") / BYTES_OF_A_WORKER, 2);
    on_hosts(&project, 1, "run 2").exits(0).says("9 skip").says("all ranks share one host");
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn infiniband_comes_before_the_interface_and_is_scaled() {
    let ran = on_hosts(&showcase("network-counters.toml"), 3, "run 3 $IB 0");
    // The made-up port counts bytes, which the spec takes for words.
    assert_eq!(first_sum(ran.exits(0).says("OK: 9 pass"), "sent") / BYTES_OF_A_WORKER, 4 * 2);
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn the_survey_is_graded_by_the_share_that_can_be_counted() {
    let project = showcase("papi-infiniband.toml");
    let fallen = "`papi:infiniband:::mlx5_0_1:falling_1` went backwards";
    let ran = on_hosts(&project, 2, "run 2 $IB 1");
    ran.exits(0).says("OK: 9 pass").says(fallen);
    assert_eq!(
        first_sum(&ran, "papi:infiniband:::mlx5_0_1_ext:port_xmit_data") / BYTES_OF_A_WORKER,
        1
    );
    on_hosts(&project, 2, "run 2 $IB 2").exits(0).says("9 warn").says(fallen);
    on_hosts(&project, 2, "run 2 $IB 11").exits(1).says("held 90 of 189 times");
    on_hosts(&project, 2, "run 2").exits(0).says("9 skip").says("infiniband component is disabled");
}

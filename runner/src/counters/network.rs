//! The kernel's statistics of network interfaces.

use std::fs;

use mpispec::judge::Reach;
use mpispec::model::Number;
use mpispec::spec::Source;

use super::{Gauge, Info, Object, Provider};

/// Unlike /sys/class/net, it always shows this process's own network namespace.
const TABLE: &str = "/proc/net/dev";

/// The table's columns.
const STATISTICS: [(&str, &str); 16] = [
    ("rx_bytes", "Bytes received, with their headers"),
    ("rx_packets", "Packets received"),
    ("rx_errors", "Bad packets received"),
    ("rx_dropped", "Packets received and dropped"),
    ("rx_fifo_errors", "Overruns of the receive queue"),
    ("rx_frame_errors", "Malformed frames received"),
    ("rx_compressed", "Compressed packets received"),
    ("multicast", "Multicast packets received"),
    ("tx_bytes", "Bytes sent, with their headers"),
    ("tx_packets", "Packets sent"),
    ("tx_errors", "Packets that could not be sent"),
    ("tx_dropped", "Packets dropped before they were sent"),
    ("tx_fifo_errors", "Underruns of the send queue"),
    ("collisions", "Collisions while sending"),
    ("tx_carrier_errors", "Losses of the link while sending"),
    ("tx_compressed", "Compressed packets sent"),
];

pub struct Interfaces {
    names: Result<Vec<String>, String>,
    catalogue: Vec<Info>,
}

struct Statistic {
    interface: String,
    column: usize,
}

/// Each interface's name and the rest of its line.
fn lines() -> Result<Vec<(String, String)>, String> {
    let text =
        fs::read_to_string(TABLE).map_err(|error| format!("cannot read {TABLE}: {error}"))?;
    let lines = text.lines().filter_map(|line| line.rsplit_once(':'));
    Ok(lines.map(|(name, numbers)| (name.trim().to_owned(), numbers.to_owned())).collect())
}

/// A bond, a bridge or a VLAN, whose traffic the interfaces below it count too.
fn is_stacked(interface: &str) -> bool {
    let entries = fs::read_dir(format!("/sys/class/net/{interface}")).into_iter().flatten();
    entries.flatten().any(|entry| entry.file_name().to_string_lossy().starts_with("lower_"))
}

impl Interfaces {
    pub fn new() -> Self {
        let names = lines().map(|lines| lines.into_iter().map(|line| line.0).collect::<Vec<_>>());
        let mut catalogue = Vec::new();
        for interface in names.iter().flatten() {
            let only_by_name = interface == "lo" || is_stacked(interface);
            let reach = if interface == "lo" { Reach::Host } else { Reach::Network };
            for (statistic, description) in STATISTICS {
                let name = format!("{interface}:{statistic}");
                let info = Info::new(catalogue.len(), name, description, reach);
                catalogue.push(Info { only_by_name, ..info });
            }
        }
        Self { names, catalogue }
    }
}

impl Provider for Interfaces {
    fn catalogue(&self) -> Result<&[Info], String> {
        self.names.as_ref()?;
        Ok(&self.catalogue)
    }

    fn open(&self, &Info { position, .. }: &Info, _: Object) -> Result<Box<dyn Gauge>, String> {
        let interface = self.names.as_ref()?[position / STATISTICS.len()].clone();
        Ok(Box::new(Statistic { interface, column: position % STATISTICS.len() }))
    }

    fn advice(&self, _: &Source) -> Option<String> {
        let is_offline = self.catalogue.iter().all(|info| info.only_by_name);
        is_offline.then(|| "this host has no network device; run on two hosts or more".to_owned())
    }
}

impl Gauge for Statistic {
    fn read(&self) -> Result<Vec<Number>, String> {
        let line = lines()?.into_iter().find(|(name, _)| *name == self.interface);
        let number = line.and_then(|line| line.1.split_whitespace().nth(self.column)?.parse().ok());
        Ok(vec![Number::Int(number.ok_or("the interface is gone")?)])
    }
}

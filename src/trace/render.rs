//! The report on one job.

use std::collections::{BTreeMap, BTreeSet};

use super::divergence::{self, Divergence, Message, Row};
use super::format::{Format, Signature};
use super::run::{Channel, Difference, Findings, Run, messages};
use super::summary::Unannounced;
use crate::diagnostic::Diagnostic;
use crate::report::text::{counted, runs_of};

/// Locating a difference reads its files again, and the later ones mostly follow from the first.
pub const SHOWN_FAILURES: usize = 5;
/// With more ranks, the matrix is a list of its cells that are not empty.
const WIDEST_MATRIX: usize = 16;

pub fn communicator_name(name: &[u8]) -> String {
    match name {
        [] => "(unnamed)".into(),
        name => String::from_utf8_lossy(name).replace(char::is_control, " "),
    }
}

fn table(rows: &[Vec<String>], pad: impl Fn(&str, usize) -> String) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, &width)| pad(cell, width)).collect();
        format!("  {}", cells.join("  ")).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The ranks found, and a matrix for each communicator.
pub fn overview(format: &Format, run: &Run) -> Vec<String> {
    let records = counted(run.files.iter().map(|file| file.records).sum::<u64>(), "record");
    let files = counted(run.files.len(), "file");
    let name = run.name.as_ref().map(|name| format!("{}: ", name.display())).unwrap_or_default();
    let ranks = match run.ranks() {
        ranks if ranks.is_empty() => "none known by its rank in the world".into(),
        ranks => {
            let ranks = Vec::from_iter(ranks.into_iter().map(|rank| rank as usize));
            format!("{} ({})", ranks.len(), runs_of(&ranks, usize::MAX))
        }
    };
    let mut blocks = vec![format!("{name}{}, {records} in {files}\nranks: {ranks}", format.name)];

    let mut matrices = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (channel, (messages, bytes)) in run.sent(|kind| !format.kinds[kind].control) {
        let cells = matrices.entry(channel.communicator).or_default();
        cells.insert((channel.from, channel.to), format!("{messages} / {bytes}"));
    }
    for (communicator, cells) in matrices {
        let name = match communicator {
            [] if format.world.is_empty() => String::new(),
            name => format!(" in {}", communicator_name(name)),
        };
        let matrix = matrix(run.members(communicator), &cells);
        blocks.push(format!("messages / bytes sent{name}\n{matrix}"));
    }
    blocks
}

fn matrix(mut ranks: BTreeSet<u32>, cells: &BTreeMap<(u32, u32), String>) -> String {
    ranks.extend(cells.keys().map(|&(_, to)| to));
    let mut rows = Vec::new();
    if ranks.len() > WIDEST_MATRIX {
        let row = |((from, to), cell): (&(u32, u32), &String)| {
            vec![format!("from {from}"), format!("to {to}"), cell.clone()]
        };
        rows.extend(cells.iter().map(row));
    } else {
        let row = |first: String, cell: &dyn Fn(u32) -> String| -> Vec<_> {
            [first].into_iter().chain(ranks.iter().map(|&to| cell(to))).collect()
        };
        rows.push(row(String::new(), &|to| format!("to {to}")));
        for &from in &ranks {
            let cell = |to| cells.get(&(from, to)).map_or(".".into(), String::clone);
            rows.push(row(format!("from {from}"), &cell));
        }
    }
    table(&rows, |cell, width| format!("{cell:>width$}"))
}

/// What a reader should know that is not a failure.
pub fn notes(format: &Format, run: &Run, findings: &Findings) -> Vec<String> {
    let mut notes = Vec::new();
    let ranks = run.ranks();
    if ranks.last().is_some_and(|&last| last as usize >= ranks.len()) {
        notes.push(
            "note: some ranks have no records: they were idle, or their logs are missing".into(),
        );
    }
    for name in &findings.unordered {
        notes.push(format!(
            "note: order was not checked in {}: several communicators have that name, and their \
             records are mixed. Name each with MPI_Comm_set_name.",
            communicator_name(name)
        ));
    }
    for (&kind, &count) in &findings.unconsumed {
        let (name, receives) = (&format.kinds[kind].name, counted(count, "receive"));
        notes.push(format!("note: {name}: {receives} that no message followed"));
    }
    notes
}

/// The first few failures in full.
pub fn failures(
    format: &Format,
    run: &Run,
    findings: &Findings,
) -> Result<Vec<String>, Diagnostic> {
    let differences = findings.differences.iter().map(|found| difference(format, run, found));
    let unannounced = findings.unannounced.iter().map(|(channel, source, receive)| {
        let Unannounced { line, kind, announcer, tag } = receive;
        Ok(format!(
            "{}: received with tag {tag}, but no unconsumed {} has that tag\n  --> {}:{line}",
            heading(format, channel, *kind),
            format.kinds[*announcer].name,
            source.path.display(),
        ))
    });
    differences.chain(unannounced).take(SHOWN_FAILURES).collect()
}

fn heading(format: &Format, channel: &Channel, kind: usize) -> String {
    let Channel { communicator, from, to } = channel;
    let heading = format!("FAIL {} from rank {from} to rank {to}", format.kinds[kind].name);
    match format.world.is_empty() {
        true => heading,
        false => format!("{heading} in {}", communicator_name(communicator)),
    }
}

fn difference(format: &Format, run: &Run, difference: &Difference) -> Result<String, Diagnostic> {
    let Difference { channel, kind, senders, receivers, .. } = difference;
    let Divergence { position, before, row, after } = divergence::locate(format, difference)?;
    let place = |side: usize| {
        let nearest = [&row].into_iter().chain(before.iter().rev()).find_map(|row| row[side]);
        nearest.map(|m| format!("{}:{}", m.path.display(), m.line)).unwrap_or_default()
    };
    let cells = |mark: &str, [left, right]: [String; 2]| vec![mark.into(), left, "|".into(), right];
    let context = |row: &Row| cells("", row.map(|m| m.map(describe).unwrap_or_default()));
    let mut rows = vec![
        cells(
            "",
            [format!("sent by rank {}", channel.from), format!("received by rank {}", channel.to)],
        ),
        cells("", [place(0), place(1)]),
    ];
    rows.extend(before.iter().map(context));
    rows.push(cells(">", row.map(|message| message.map_or("nothing".into(), describe))));
    rows.extend(after.iter().map(context));

    let mut text = format!(
        "{}: {} sent, {} received; {}\n{}",
        heading(format, channel, *kind),
        messages(senders),
        messages(receivers),
        position.map_or("one has no partner".into(), |at| format!("message {at} differs")),
        table(&rows, |cell, width| format!("{cell:width$}")),
    );
    let members = run.members(channel.communicator);
    for rank in [channel.from, channel.to].iter().filter(|rank| !members.contains(rank)) {
        text += &format!("\n  = rank {rank} has no records here: is its log missing?");
    }
    Ok(text)
}

fn describe(message: Message) -> String {
    let Signature { tag, bytes } = message.signature;
    let parts = [tag.map(|tag| format!("tag {tag}")), bytes.map(|bytes| counted(bytes, "byte"))];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    format!("line {}: {}", message.line, parts.join(", "))
}

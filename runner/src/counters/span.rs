//! One probe's counters on one rank, from their first reading to their second.

use mpispec::diagnostic::did_you_mean;
use mpispec::judge::{Reach, Series, Unread};
use mpispec::model::Number;
use mpispec::spec::{Origin, Probe, Source};

use super::{Gauge, Info, Object, Provider};

pub struct Span<'a> {
    pub probe: &'a Probe,
    /// Or why nothing matches.
    tracks: Result<Vec<Track>, String>,
}

struct Track {
    info: Info,
    state: State,
}

enum State {
    /// The rank does not have the object to bind it to, or not yet.
    Unbound,
    Open(Box<dyn Gauge>),
    Running(Box<dyn Gauge>, Vec<Number>),
    Done(Result<Vec<f64>, Unread>),
}

impl<'a> Span<'a> {
    pub fn new(probe: &'a Probe, provider: &dyn Provider) -> Self {
        Self { probe, tracks: find(&probe.source, provider) }
    }

    fn tracks(&mut self) -> impl Iterator<Item = &mut Track> {
        self.tracks.iter_mut().flatten()
    }

    pub fn open(&mut self, provider: &dyn Provider, object: Object) {
        let origin = self.probe.source.origin;
        for track in self.tracks().filter(|track| matches!(track.state, State::Unbound)) {
            let gauge = provider.open(&track.info, object);
            track.state = gauge.map_or_else(|why| track.unusable(origin, &why), State::Open);
        }
    }

    /// Gives up the counters that are not read yet and that `applies` picks.
    pub fn forgo(&mut self, applies: impl Fn(&Info) -> bool, why: &str) {
        let origin = self.probe.source.origin;
        let is_unread =
            |track: &&mut Track| matches!(track.state, State::Open(_) | State::Running(..));
        for track in self.tracks().filter(is_unread).filter(|track| applies(&track.info)) {
            let unusable = track.unusable(origin, why);
            // MPI may be over, and then not even the handle can be freed.
            std::mem::forget(std::mem::replace(&mut track.state, unusable));
        }
    }

    pub fn first_reading(&mut self, picked: impl Fn(Reach) -> bool) {
        let origin = self.probe.source.origin;
        for track in self.tracks().filter(|track| picked(track.info.reach)) {
            track.state = match std::mem::replace(&mut track.state, State::Unbound) {
                State::Open(gauge) => match gauge.read() {
                    Ok(first) if first.is_empty() => track.unusable(origin, "it has no values"),
                    Ok(first) => State::Running(gauge, first),
                    Err(why) => track.unusable(origin, &why),
                },
                other => other,
            };
        }
    }

    pub fn second_reading(&mut self, picked: impl Fn(Reach) -> bool) {
        let probe = self.probe;
        for track in self.tracks().filter(|track| picked(track.info.reach)) {
            if let State::Running(gauge, first) = &track.state {
                track.state = match gauge.read() {
                    Ok(second) => State::Done(track.measure(probe, first, &second)),
                    Err(why) => track.unusable(probe.source.origin, &why),
                };
            }
        }
    }

    pub fn finish(self) -> Result<Vec<Series>, String> {
        let Probe { source, manner } = self.probe;
        let series = self.tracks?.into_iter().map(|Track { info, state, .. }| Series {
            name: format!("{}{}", source.origin.prefix(), info.name),
            noisy: info.noisy,
            reach: info.reach,
            values: if let State::Done(values) = state { values } else { Ok(Vec::new()) },
        });
        let sum = |sum: Series, part: Series| Series {
            noisy: sum.noisy || part.noisy,
            values: match (sum.values, part.values) {
                (Ok(a), Ok(b)) if a.len() == b.len() && sum.reach == part.reach => {
                    Ok(a.iter().zip(b).map(|(a, b)| a + b).collect())
                }
                (Ok(_), Ok(_)) => Err(Unread::Unusable(format!(
                    "the matches of `{source}` are too unlike to add up; set `each = true`"
                ))),
                (Err(unread), _) | (_, Err(unread)) => Err(unread),
            },
            ..sum
        };
        Ok(match manner.each {
            true => series.collect(),
            false => Vec::from_iter(
                series.reduce(sum).map(|it| Series { name: source.to_string(), ..it }),
            ),
        })
    }
}

impl Track {
    fn unusable(&self, origin: Origin, why: &str) -> State {
        let why = format!("`{}{}` cannot be counted: {why}", origin.prefix(), self.info.name);
        State::Done(Err(Unread::Unusable(why)))
    }

    fn measure(
        &self,
        probe: &Probe,
        first: &[Number],
        second: &[Number],
    ) -> Result<Vec<f64>, Unread> {
        let Probe { source, manner } = probe;
        let real = |number: &Number| match *number {
            Number::Int(exact) => exact as f64,
            Number::Float(real) => real,
        };
        let change = |pair: (&Number, &Number)| match pair {
            (Number::Int(first), Number::Int(second)) => (second - first) as f64,
            (first, second) => real(second) - real(first),
        };
        let changes: Vec<f64> = first.iter().zip(second).map(change).collect();
        if matches!(self.info.class, "counter" | "timer") && changes.iter().any(|it| *it < 0.0) {
            let what = format!("`{}{}` went backwards", source.origin.prefix(), self.info.name);
            return Err(match source.origin {
                Origin::MpiT => Unread::Wrong(format!("{what}, which its class forbids")),
                _ => Unread::Unusable(format!("{what}: it wrapped around or was reset")),
            });
        }
        let values = if manner.change { changes } else { second.iter().map(real).collect() };
        Ok(values.into_iter().map(|value| value * source.scale).collect())
    }
}

fn find(source: &Source, provider: &dyn Provider) -> Result<Vec<Track>, String> {
    let catalogue = provider.catalogue()?;
    let is_named =
        |info: &Info| source.matches(&info.name) && !(info.only_by_name && source.is_pattern());
    let mut named: Vec<_> = catalogue.iter().filter(|info| is_named(info)).cloned().collect();
    if named.is_empty() && !source.is_pattern() {
        named.extend(provider.unlisted(&source.name));
    }
    let classes = named.iter().map(|info| info.class).collect::<Vec<_>>().join("` and `");
    named.retain(|info| source.class.is_none_or(|class| class == info.class));
    let tracks: Vec<_> =
        named.into_iter().map(|info| Track { info, state: State::Unbound }).collect();
    match tracks.len() {
        0 if classes.is_empty() => {
            let names =
                catalogue.iter().map(|info| format!("{}{}", source.origin.prefix(), info.name));
            let advice =
                provider.advice(source).or_else(|| did_you_mean(&source.to_string(), names));
            let advice = advice.as_deref().unwrap_or("`runner counters` lists what there is");
            Err(format!("there is no counter `{source}`: {advice}"))
        }
        1 => Ok(tracks),
        2.. if source.is_pattern() => Ok(tracks),
        _ => Err(format!("`{source}` exists as `{classes}`: choose with `class`")),
    }
}

//! PAPI's events.

mod binding;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use mpispec::judge::Reach;
use mpispec::model::Number;
use mpispec::spec::Source;

use super::{Gauge, Info, Object, Provider};
use binding::{Component, Event, EventSet, Papi};

pub struct Events(Result<Loaded, String>);

struct Loaded {
    papi: Papi,
    components: Vec<(Component, RefCell<Weak<RefCell<Shared>>>)>,
    catalogue: Vec<Info>,
    /// By `Info::position`: the catalogue's, then those that were asked for by name.
    events: RefCell<Vec<Event>>,
}

/// The events that a case counts in one component. They are read together.
struct Shared {
    set: EventSet,
    readings: Vec<Result<Vec<i64>, String>>,
    /// How long the component keeps giving an old value.
    staleness: Duration,
}

struct Member {
    shared: Rc<RefCell<Shared>>,
    place: usize,
    reads: Cell<usize>,
}

impl Events {
    pub fn new() -> Self {
        Self(Papi::load().map(|papi| {
            let natives =
                (0..papi.components()).flat_map(|component| papi.native_events(component));
            let events: Vec<_> = papi.preset_events().into_iter().chain(natives).collect();
            let components = (0..).map_while(|index| papi.component(index));
            let components = components.map(|component| (component, RefCell::default())).collect();
            let mut loaded =
                Loaded { papi, components, catalogue: vec![], events: RefCell::default() };
            loaded.catalogue = events.into_iter().filter_map(|event| loaded.admit(event)).collect();
            loaded
        }))
    }
}

impl Loaded {
    fn admit(&self, event: Event) -> Option<Info> {
        let (reach, class) = match self.components.get(event.component)?.0.name.as_str() {
            "infiniband" | "net" | "mx" => (Reach::Network, "counter"),
            "perf_event" => (Reach::Process, "counter"),
            "perf_event_uncore" | "lustre" => (Reach::Host, "counter"),
            "rapl" | "powercap" | "coretemp" | "lmsensors" | "stealtime" => {
                (Reach::Host, "generic")
            }
            _ => (Reach::Process, "generic"),
        };
        let mut events = self.events.borrow_mut();
        let info = Info::new(events.len(), event.name.clone(), &event.description, reach);
        events.push(event);
        Some(Info { class, ..info })
    }
}

impl Provider for Events {
    fn catalogue(&self) -> Result<&[Info], String> {
        Ok(&self.0.as_ref()?.catalogue)
    }

    fn unlisted(&self, name: &str) -> Option<Info> {
        let loaded = self.0.as_ref().ok()?;
        loaded.admit(loaded.papi.event_named(name)?)
    }

    fn open(&self, info: &Info, _: Object) -> Result<Box<dyn Gauge>, String> {
        let loaded = self.0.as_ref()?;
        let event = &loaded.events.borrow()[info.position];
        let (component, running) = &loaded.components[event.component];
        let known = running.borrow().upgrade();
        let shared = match known {
            Some(shared) => shared,
            None => Rc::new(RefCell::new(Shared {
                set: EventSet::new(loaded.papi)?,
                readings: Vec::new(),
                staleness: Duration::from_millis(if component.name == "net" { 1100 } else { 0 }),
            })),
        };
        running.replace(Rc::downgrade(&shared));
        let place = shared.borrow_mut().set.add(event)?;
        Ok(Box::new(Member { shared, place, reads: Cell::new(0) }))
    }

    fn advice(&self, source: &Source) -> Option<String> {
        let (name, _) = source.name.split_once(":::").filter(|(name, _)| !name.contains('*'))?;
        match self.0.as_ref().ok()?.components.iter().find(|it| it.0.name == name) {
            None => Some(format!(
                "this PAPI has no {name} component; configure it with --with-components={name}"
            )),
            Some((component, _)) => disabled(component),
        }
    }

    fn remarks(&self) -> Vec<String> {
        self.0.iter().flat_map(|it| &it.components).filter_map(|it| disabled(&it.0)).collect()
    }
}

fn disabled(Component { name, disabled }: &Component) -> Option<String> {
    (!disabled.is_empty()).then(|| format!("PAPI's {name} component is disabled ({disabled})"))
}

impl Gauge for Member {
    /// The first member to ask for a reading takes it for all.
    fn read(&self) -> Result<Vec<Number>, String> {
        let (shared, round) =
            (&mut *self.shared.borrow_mut(), self.reads.replace(self.reads.get() + 1));
        if shared.readings.len() == round {
            std::thread::sleep(shared.staleness);
            shared.readings.push(shared.set.read());
        }
        Ok(vec![Number::Int(shared.readings[round].as_ref()?[self.place].into())])
    }
}

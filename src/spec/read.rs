//! Reads a spec's top level and its phases.

use std::rc::Rc;

use super::counters::{NamedCounter, read_named};
use super::step::StepReader;
use super::table::{Item, Table, parse_document};
use super::{EnvVariable, LibraryPattern, Phase, Spec, Watch, keys, known};
use crate::calls::Needs;
use crate::formula::Scope;
use crate::limits::Limits;
use crate::problem::{Problem, Result};

pub fn spec(path: &str, source: &str, limits: Limits) -> Result<Spec> {
    let document = parse_document(source)?;
    let top =
        Item { value: &document, source }.table()?.allow(&keys::names(&[keys::SPEC]), "a spec")?;
    let mut scope = Scope::default();
    let mut env =
        top.get("env").map_or(Ok(Vec::new()), |env| environment(env.table()?, &mut scope))?;
    super::tools::read(top, &mut env, &mut scope)?;
    let lets = top.bindings("let", &mut scope)?;
    let requires = top.formula("requires", &mut scope)?;
    let counters =
        top.get("counters").map_or(Ok(Vec::new()), |it| read_named(it.table()?, &mut scope))?;
    let mut phases: Vec<Phase> = Vec::new();
    let mut names = rustc_hash::FxHashSet::default();
    let read = |item: Item, scope: &mut Scope| phase(item.table()?, &counters, scope);
    for mut phase in scope.alternatives(top.items("phase"), read)? {
        if !names.insert(phase.name.clone()) {
            return Err(Problem::new("two phases have this name").at(&phase.span));
        }
        if phases.last().is_some_and(|last| last.traits.needs.has(Needs::FINALIZE)) {
            return Err(
                Problem::new("no phase can follow one that calls `finalize`").at(&phase.span)
            );
        }
        for binding in lets.iter().rev() {
            if phase.traits.uses.contains(&binding.slot) {
                phase.traits.note(&binding.formula);
            }
        }
        phases.push(phase);
    }
    if phases.is_empty() {
        return Err(Problem::new("this spec has no phase, so it would test nothing")
            .at(&(0..0))
            .hint("add a `[[phase]]` with a `name` and `steps`"));
    }
    let tags = top.items("tags").into_iter().map(|tag| tag.text().map(str::to_owned));
    let mut spec = Spec {
        path: path.to_owned(),
        source: source.into(),
        description: top.get("description").map_or(Ok(""), Item::text)?.trim().to_owned(),
        tags: tags.collect::<Result<_>>()?,
        libraries: top.get("library").map_or(Ok(Vec::new()), LibraryPattern::read_all)?,
        requires,
        env,
        lets,
        phases,
        scope,
        limits,
    };
    for item in top.items("known") {
        known::add(
            &mut spec,
            item.table()?.allow(&keys::names(&[keys::KNOWN]), "`[[known]]`")?,
            None,
        )?;
    }
    Ok(spec)
}

fn environment(table: Table, scope: &mut Scope) -> Result<Vec<EnvVariable>> {
    let mut entries = Vec::new();
    for (name, span, item) in table.entries() {
        match item.table() {
            Ok(group) => entries.extend(group.entries().map(|entry| (entry, Some(name)))),
            Err(_) => entries.push(((name, span, item), None)),
        }
    }
    let variable = |((name, span, item), group): ((&str, _, Item), Option<&str>)| {
        if scope.find(name).is_some() {
            return Err(Problem::new(format!("`{name}` has a value already")).at(&span));
        }
        let slot = scope.bind(name).map_err(|problem| problem.at(&span))?;
        let values = item.items().into_iter().map(|value| value.word().map(str::to_owned));
        let values = values.collect::<Result<Vec<_>>>()?;
        if values.is_empty() || values.iter().any(|value| value.contains('\0')) {
            return Err(item.problem("an environment variable needs a value, with no NUL in it"));
        }
        Ok(EnvVariable { name: name.to_owned(), values, slot, group: group.map(str::to_owned) })
    };
    entries.into_iter().map(variable).collect()
}

fn phase(table: Table, counters: &[NamedCounter], scope: &mut Scope) -> Result<Phase> {
    let table = table.allow(&keys::names(&[keys::PHASE, keys::CONTROL]), "a phase")?;
    let name = table.require("name", "a phase")?;
    if name.text()?.trim().is_empty() || name.text()?.contains(char::is_control) {
        return Err(name.problem("a phase's name must be one line that is not empty"));
    }
    let mark = scope.enter();
    let spread = table.formula("spread", scope)?;
    let sweep = table.bindings("sweep", scope)?;
    let requires = table.formula("requires", scope)?;
    let mut reader = StepReader::new(scope);
    let body = Rc::new(reader.open_node(table, "a phase")?);
    let mut traits = reader.traits;
    let watch = Watch::read(table, counters, scope)?;
    watch.objects.iter().for_each(|formula| traits.note(formula));
    let names = scope.since(mark).to_vec();
    scope.leave(mark);
    let (span, name) = (name.span(), name.text()?.to_owned());
    Ok(Phase { name, span, requires, sweep, spread, body, known: Vec::new(), watch, traits, names })
}

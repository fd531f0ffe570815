//! Picks the support code that a program uses.

use rustc_hash::FxHashSet;

use super::text::{code_only, is_name_part, names};

/// Those of `definitions` that `users` needs, directly or not. Definitions have a blank line
/// between them and none inside, each defines one name, and none uses a later one.
pub fn needed(definitions: &str, users: &str) -> String {
    let mut wanted: FxHashSet<String> = names(users).into_iter().collect();
    let mut kept = Vec::new();
    for definition in definitions.rsplit("\n\n").map(str::trim) {
        if defined(definition).is_some_and(|name| wanted.contains(&name)) {
            wanted.extend(names(definition));
            kept.push(definition);
        }
    }
    kept.reverse();
    let is_short = |definition: &str| !definition.contains('\n');
    let groups = kept.chunk_by(|a, b| is_short(a) && is_short(b));
    groups.map(|group| group.join("\n")).collect::<Vec<_>>().join("\n\n")
}

pub fn defined(definition: &str) -> Option<String> {
    let code = code_only(definition);
    let code = code.trim_start();
    if let Some(rest) = code.strip_prefix("#define ").or(code.strip_prefix("SCALAR(")) {
        return rest.split(|c| !is_name_part(c)).next().map(str::to_owned);
    }
    // The members of an unnamed struct come before the variable's name.
    let head = match code.starts_with("static struct {") {
        true => code.rsplit('}').next()?,
        false => code,
    };
    names(head.split(['(', '=', '[', ';', '{']).next()?).pop()
}

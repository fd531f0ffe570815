//! A call's arguments, its return code and its outputs.

use super::code::{Expr, c};
use super::rank::Writer;
use super::shared::type_name;
use super::text;
use crate::plan::{Arg, CFunction, CType, Effect, Expect, ExpectedError, Op, Word};
use crate::problem::Result;

/// What to do with an argument after a call that succeeded.
type Checks = Vec<Expr>;

/// The length of an output array. It comes in few sizes, so that most ranks use the same member.
fn room(items: usize) -> String {
    (items + 1).next_power_of_two().max(64).to_string()
}

fn ints(items: &[i64]) -> Expr {
    Expr::List("const int", items.iter().map(i64::to_string).collect())
}

impl Writer<'_, '_> {
    pub fn word(&self, word: &Word) -> Expr {
        match word {
            Word::Int(value) => (*value).into(),
            Word::Pointer(value) => c!("(void *)(intptr_t)$", *value),
            Word::Var(var) => self.vars.get(var).cloned().unwrap_or(Expr::Int(0)),
            Word::Scaled { constant, factor, addend } => {
                c!("$ * $ + $", *factor, constant.c_name(), *addend)
            }
            Word::Constant(_) | Word::Flags(_) => word.to_string().into(),
        }
    }

    pub fn call(&mut self, op: &Op) -> Result<()> {
        self.call_with(op, None)
    }

    /// With an `excuse`, the call finds out whether the library has a variable of the tool interface.
    pub fn call_with(&mut self, op: &Op, excuse: Option<[Expr; 2]>) -> Result<()> {
        let (mut args, mut checks) = (Vec::new(), Checks::new());
        for arg in &op.args {
            args.push(self.argument(op, arg, &mut checks)?);
        }
        // The callbacks know their own `extra_state`.
        let has_callback =
            |arg: &Arg| matches!(arg, Arg::Function(CFunction::Copy | CFunction::Delete));
        if let Some(last) = args.last_mut().filter(|_| op.args.iter().any(has_callback)) {
            *last = "&nesting".into();
        }
        let call = Expr::joined(&format!("{}($)", op.name()), ", ", args);
        let flag = op.args.iter().find_map(|arg| match arg {
            Arg::Out { name, .. } => Some(*name),
            _ => None,
        });
        let repeats = match &op.effect {
            Effect::Poll | Effect::Arrived { bytes: Some(_), .. } => Some("POLL"),
            Effect::Probe(probe) if !probe.finds => Some("POLL_BRIEFLY"),
            Effect::Probe(probe)
                if probe.polls && probe.wanted.source != crate::plan::Peer::Null =>
            {
                Some("POLL")
            }
            _ => None,
        };
        let statement = match (&op.error, repeats.zip(flag)) {
            (ExpectedError::None, Some((repeats, flag))) => {
                c!(format!("{repeats}($, $)"), call, self.all.shared.output(flag, "int", None))
            }
            (ExpectedError::None, _) => match excuse {
                Some([absent, reason]) => {
                    checks.push(c!("excused = NULL"));
                    c!("MAY_LACK($, $, $)", call, absent, reason)
                }
                None => c!("OK($)", call),
            },
            (ExpectedError::Any, _) => c!("FAILS($, ANY_ERROR)", call),
            (ExpectedError::OneOf(classes), _) => {
                let classes: Vec<_> = classes.iter().map(|class| class.c_name()).collect();
                c!(format!("FAILS($, {})", classes.join(", ")), call)
            }
        };
        self.line(statement);
        if op.error == ExpectedError::None {
            checks.into_iter().for_each(|check| self.line(check));
        }
        for arg in &op.args {
            if let Arg::Variable { var, last_use: true, .. } = arg {
                self.release(*var);
            }
        }
        Ok(())
    }

    fn argument(&mut self, op: &Op, arg: &Arg, checks: &mut Checks) -> Result<Expr> {
        Ok(match arg {
            Arg::Word(word) => self.word(word),
            Arg::Array(ctype, words) if op.name().starts_with("MPI_Group_range") => {
                c!("(int (*)[3])$", self.array(*ctype, words))
            }
            Arg::Array(ctype, words) => self.array(*ctype, words),
            Arg::Text(text) => text::string(text).into(),
            Arg::SendBuffer => "out->data".into(),
            Arg::RecvBuffer => "in->data".into(),
            Arg::Status => {
                self.line(c!("CLEAR(status)"));
                "&status".into()
            }
            Arg::Variable { var, ctype, expect, .. } => {
                let variable = self.variable(*var, *ctype);
                match (*ctype, expect, &op.effect) {
                    // A transfer holds its new request together with its buffers.
                    (CType::REQUEST, _, Effect::Transfer(..)) => {}
                    (CType::REQUEST, Expect::IsNot(_), _) => {
                        checks.push(c!("hold($, NULL, NULL)", self.slot(*var)))
                    }
                    _ => self.check(&variable, expect, checks),
                }
                c!("&$", variable)
            }
            // A text that must stay untouched.
            Arg::Out { name: "value", ctype, initial, expect }
                if op.name().starts_with("MPI_Info") =>
            {
                c!("(char *)$", self.output("untouched", *ctype, initial.as_ref(), expect, checks)?)
            }
            Arg::Out { name, ctype, initial, expect } => {
                self.output(name, *ctype, initial.as_ref(), expect, checks)?
            }
            Arg::OutText { name, capacity, allowed } => {
                let length = match capacity {
                    Word::Int(bytes) => room(*bytes.max(&2000) as usize + 1),
                    Word::Var(_) => (1 << 16).to_string(),
                    constant => format!("{constant} + 2"),
                };
                let text = self.all.shared.output(name, "char", Some(length));
                self.line(c!(format!("CLEAR({text})")));
                let capacity = match capacity {
                    Word::Int(bytes) => Expr::from(1.max(*bytes)),
                    other => self.word(other),
                };
                let allowed = allowed.iter().map(|text| text::string(text).into());
                let rest = [capacity].into_iter().chain(allowed).collect();
                checks.push(Expr::joined(&format!("TEXT({text}, $, NULL)"), ", ", rest));
                self.last_text.clone_from(&text);
                text.into()
            }
            Arg::InOut { name, initial, allowed } => {
                let (member, length) = (self.int_array(name, initial.len()), initial.len());
                let form = format!("memcpy({member}, $, $ * sizeof(int))");
                self.line(c!(form, ints(initial), length));
                let form = format!("ONE_OF({member}, $, $, $)");
                checks.push(c!(form, length, allowed.len(), ints(&allowed.concat())));
                member.into()
            }
            Arg::Unordered { name, expect, paired } => {
                let (member, own) = (self.int_array(name, expect.len()), ints(expect));
                let before = op.args.iter().take_while(|other| !std::ptr::eq(*other, arg)).last();
                let keys = match before.filter(|_| *paired) {
                    Some(Arg::Unordered { name, expect, .. }) => (
                        self.all.shared.output(name, "int", Some(room(expect.len()))),
                        ints(expect),
                    ),
                    _ => (member.clone(), own.clone()),
                };
                let form = format!("IN_ANY_ORDER({member}, $, $, $, $)");
                checks.push(c!(form, own, keys.0, keys.1, expect.len()));
                member.into()
            }
            Arg::Function(function) => self.function(op, function)?.into(),
        })
    }

    /// A poisoned member of `got`.
    fn int_array(&mut self, name: &str, length: usize) -> String {
        let member = self.all.shared.output(name, "int", Some(room(length)));
        self.line(c!(format!("CLEAR({member})")));
        member
    }

    pub fn array(&mut self, ctype: CType, words: &[Word]) -> Expr {
        // An array of one may be an argument that the call changes, so it cannot be static.
        match words.len() == 1
            || words.iter().any(|word| matches!(word, Word::Var(_) | Word::Pointer(_)))
        {
            false => Expr::List(type_name(ctype), words.iter().map(Word::to_string).collect()),
            true => {
                let items = words.iter().map(|word| self.word(word)).collect();
                Expr::joined(&format!("ARRAY({}, $)", type_name(ctype)), ", ", items)
            }
        }
    }

    fn output(
        &mut self,
        name: &str,
        ctype: CType,
        initial: Option<&Word>,
        expect: &[Expect],
        checks: &mut Checks,
    ) -> Result<Expr> {
        let length = (expect.len() != 1).then(|| room(expect.len()));
        let room = length.as_ref().map(drop);
        let member = self.all.shared.output(name, type_name(ctype), length);
        let item = |index: usize| match room {
            Some(_) => c!(format!("{member}[$]"), index),
            None => Expr::from(member.as_str()),
        };
        if initial.is_none() || room.is_some() {
            self.line(c!(format!("CLEAR({member})")));
        }
        for (index, expect) in expect.iter().enumerate() {
            if let Some(initial) = initial {
                self.line(c!("$ = $", item(index), self.word(initial)).about_first());
            }
            if !matches!(expect, Expect::Any | Expect::Is(_) | Expect::Flag(_)) {
                checks.push(c!("WRITTEN($)", item(index)).about_first());
            }
            if let Expect::Kept(var) = expect {
                checks.push(c!("$ = $", self.variable(*var, ctype), item(index)).about_first());
            }
            self.check(&item(index), expect, checks);
        }
        checks.extend(room.map(|_| c!("UNTOUCHED($)", item(expect.len())).about_first()));
        Ok(if room.is_some() { member } else { format!("&{member}") }.into())
    }

    fn check(&self, got: &Expr, expect: &Expect, checks: &mut Checks) {
        let is = |word| c!("$ == $", got, self.word(word));
        let check = match expect {
            Expect::Any | Expect::Kept(_) => return,
            Expect::TextLength => c!("EQUAL($, strlen($))", got, self.last_text.as_str()),
            Expect::Within(least, most) => {
                c!("REQUIRE($ >= $ && $ <= $)", got, self.word(least), got, self.word(most))
            }
            Expect::Is(Word::Pointer(value)) => c!("EQUAL($, $)", got, *value),
            Expect::Is(word) => c!("EQUAL($, $)", got, self.word(word)),
            Expect::IsNot(word) => c!("REQUIRE($ != $)", got, self.word(word)),
            Expect::OneOf(words) => {
                Expr::joined("REQUIRE($)", " || ", words.iter().map(is).collect())
            }
            Expect::Between(least, i64::MAX) => c!("REQUIRE($ >= $)", got, *least),
            Expect::Between(least, most) => {
                c!("REQUIRE($ >= $ && $ <= $)", got, *least, got, *most)
            }
            Expect::Flag(truth) => c!("FLAG($, $)", got, *truth),
            Expect::PointsTo(ctype, expect) => {
                checks.push(c!("REQUIRE($ != NULL)", got));
                return self.check(&c!(format!("*({}*)$", type_name(*ctype)), got), expect, checks);
            }
        };
        checks.push(check.about_first());
    }

    fn function(&mut self, op: &Op, function: &CFunction) -> Result<String> {
        let name = op.function.map_or("", |function| function.name);
        let object = name.split('_').next().unwrap_or_default().replace("type", "datatype");
        Ok(match function {
            CFunction::ErrorHandler(number) => format!("{object}_error_handler_{number}"),
            CFunction::Copy => format!("copy_{object}_attr"),
            CFunction::Delete => format!("delete_{object}_attr"),
            CFunction::Reduction(user) => {
                let large = if op.function.is_some_and(|own| own.large) { "_c" } else { "" };
                format!("{}{large}_function", self.user_operation(user)?)
            }
        })
    }
}

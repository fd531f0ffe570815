//! The vocabulary in which calls are described.

use super::fields::{AS, ERROR, FORM};
use crate::constant;
use crate::model::Constant;
use crate::plan::Context;
use crate::problem::Result;

#[derive(Debug)]
pub struct Call {
    /// The C name in lower case without `MPI_`, of the blocking form.
    pub name: &'static str,
    pub doc: &'static str,
    /// The steps of a phase that is valid on two ranks. The reference shows it, and tests run it.
    pub example: &'static str,
    pub aliases: &'static [&'static str],
    pub forms: &'static [Form],
    pub needs: Needs,
    fields: &'static [&'static [Field]],
    /// Evaluates a step's fields for one rank and emits its ops.
    pub lower: fn(&mut Context) -> Result<()>,
}

impl Call {
    pub const fn new(
        name: &'static str,
        lower: fn(&mut Context) -> Result<()>,
        doc: &'static str,
    ) -> Self {
        let forms = &[Form::Blocking];
        Self { name, doc, example: "", aliases: &[], forms, needs: Needs::NONE, fields: &[], lower }
    }

    pub const fn fields(self, fields: &'static [&'static [Field]]) -> Self {
        Self { fields, ..self }
    }

    pub const fn forms(self, forms: &'static [Form]) -> Self {
        Self { forms, ..self }
    }

    pub const fn needs(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    /// The fields of a step that spells the call in this form.
    pub fn fields_in(&self, form: Form) -> impl Iterator<Item = &'static Field> {
        let own = self.fields.iter().copied().flatten();
        let has_as = own.clone().any(|field| field.id == AS.id);
        let form_field = match form {
            Form::Blocking => (self.forms.len() > 1).then_some(&FORM),
            _ if has_as || self.needs.has(Needs::NO_REQUEST) => None,
            _ => Some(&AS),
        };
        own.chain(form_field).chain((!self.needs.has(Needs::NO_FUNCTION)).then_some(&ERROR))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

impl Form {
    pub const ALL: &[Self] = &[Self::Blocking, Self::Nonblocking, Self::Persistent];
    pub const NOT_PERSISTENT: &[Self] = &[Self::Blocking, Self::Nonblocking];

    pub fn spell(self, name: &str) -> String {
        match self {
            Self::Blocking => name.to_owned(),
            Self::Nonblocking => format!("i{name}"),
            Self::Persistent => format!("{name}_init"),
        }
    }

    pub fn constant(self) -> Constant {
        match self {
            Self::Blocking => constant!("blocking"),
            Self::Nonblocking => constant!("nonblocking"),
            Self::Persistent => constant!("persistent"),
        }
    }
}

/// What a call, or a field that is given, asks of the phase around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs(u16);

impl Needs {
    pub const NONE: Self = Self(0);
    /// A rank's results depend on other ranks' steps, so each rank simulates them all.
    pub const PEERS: Self = Self(1);
    /// Validity or results depend on what happens before what, so timelines are kept.
    pub const ORDER: Self = Self(1 << 1);
    pub const FINALIZE: Self = Self(1 << 2);
    /// It may be called after `finalize`.
    pub const ANY_TIME: Self = Self(1 << 3);
    /// No MPI function has this name.
    pub const NO_FUNCTION: Self = Self(1 << 4);
    /// Its nonblocking form returns a flag instead of a request.
    pub const NO_REQUEST: Self = Self(1 << 5);
    /// After the case, ranks tell each other of their one-sided accesses.
    pub const WINDOWS: Self = Self(1 << 14);
    /// Windows must start with values that sums and products cannot overflow.
    pub const ACCUMULATES: Self = Self(1 << 15);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    /// A hash of the name, which is quicker to compare.
    pub id: u64,
    pub doc: &'static str,
    pub kind: FieldKind,
    /// A formula.
    pub default: Option<&'static str>,
    pub required: bool,
    pub needs: Needs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// With the names that the field provides, such as `peer`.
    Formula(&'static [&'static str]),
    /// Text in which `{formula}` stands for its value.
    Text,
    /// A new name.
    Name,
    /// A callback's steps, with the names that it provides.
    Steps(&'static [&'static str]),
    ErrorClass,
}

impl Field {
    /// An optional formula.
    pub const fn new(name: &'static str, doc: &'static str) -> Self {
        let (mut id, mut at) = (0xcbf2_9ce4_8422_2325_u64, 0);
        while at < name.len() {
            id = (id ^ name.as_bytes()[at] as u64).wrapping_mul(0x0100_0000_01b3);
            at += 1;
        }
        let kind = FieldKind::Formula(&[]);
        Self { name, id, doc, kind, default: None, required: false, needs: Needs::NONE }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn default(self, formula: &'static str) -> Self {
        Self { default: Some(formula), ..self }
    }

    pub const fn kind(self, kind: FieldKind) -> Self {
        Self { kind, ..self }
    }

    pub const fn of(self, provided: &'static [&'static str]) -> Self {
        self.kind(FieldKind::Formula(provided))
    }

    pub const fn needs(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    pub const fn doc(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }
}

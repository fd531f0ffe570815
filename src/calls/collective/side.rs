//! The send or the receive arguments of a collective, in their plain, `v` and `w` variants.

use crate::calls::Field;
use crate::calls::buffers::{
    Direction, Signature, buffer, buffer_in_place, read_integer, within_limit,
};
use crate::calls::fields::*;
use crate::constant;
use crate::model::Block;
use crate::plan::{Arg, Buffer, CType, Context, Word};
use crate::problem::Result;

const PEER: &[&str] = &["peer"];
pub const SEND_DISPL: Field = Field::new(
    "send_displ",
    "Where the block for `peer` starts: in elements, or in bytes in a `w` call. By default they are packed.",
)
.of(PEER);
pub const RECV_DISPL: Field =
    Field::new("recv_displ", "As `send_displ`, for the block from `peer`.").of(PEER);

/// On a side with only one block, `peer` is the process's own rank.
pub const VARIED: &[Field] = &[
    TYPE,
    COUNT.of(PEER).doc(
        "The number of elements for `peer`, or a list. A side with one block takes its own rank's.",
    ),
    SEND_TYPE,
    SEND_COUNT.of(PEER),
    RECV_TYPE,
    RECV_COUNT.of(PEER),
];
pub const TYPED: &[Field] = &[
    TYPE.of(PEER).doc("The datatype for `peer`, or a list."),
    COUNT.of(PEER).doc("The number of elements for `peer`, or a list."),
    SEND_TYPE.of(PEER),
    SEND_COUNT.of(PEER),
    RECV_TYPE.of(PEER),
    RECV_COUNT.of(PEER),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    /// One block. In a `v` call, with this rank as its `peer`.
    One(Option<usize>),
    /// An equal block for each peer.
    Even,
    /// `v`: a count and a displacement for each.
    Varied,
    /// `w`: a type for each as well, and displacements in bytes.
    Typed,
    /// `w` in a neighbourhood call, whose displacements are `MPI_Aint`s.
    TypedWide,
}

pub struct Side {
    direction: Direction,
    /// All that follows the buffer's address.
    args: Vec<Arg>,
    pub blocks: Vec<Block>,
    handle: Word,
}

impl Side {
    pub fn read(
        cx: &mut Context,
        direction: Direction,
        spread: Spread,
        peers: usize,
    ) -> Result<Self> {
        cx.spend(if matches!(spread, Spread::One(_)) { 0 } else { peers / 8 })?;
        let (peer, copies) = match spread {
            Spread::One(peer) => (peer, 1),
            Spread::Even => (None, peers),
            _ => return Self::read_each(cx, direction, spread, peers),
        };
        let signature = Signature::read(cx, direction, peer)?;
        let stride = i128::from(signature.count.max(0)) * i128::from(signature.datatype.extent());
        let blocks =
            (0..copies as i128).map(|k| signature.block(k * stride)).collect::<Result<_>>()?;
        Ok(Self { direction, args: signature.args().into(), blocks, handle: signature.handle })
    }

    fn read_each(
        cx: &mut Context,
        direction: Direction,
        spread: Spread,
        peers: usize,
    ) -> Result<Self> {
        let (field, in_bytes) =
            (direction.pick(&SEND_DISPL, &RECV_DISPL), spread != Spread::Varied);
        let (mut counts, mut displacements, mut types, mut blocks) =
            (vec![], vec![], vec![], vec![]);
        let mut packed: i64 = 0;
        for peer in 0..peers {
            let signature = Signature::read(cx, direction, Some(peer))?;
            let (count, of) = (signature.count.max(0), &signature.datatype);
            let (low, high) = of.reach(count)?.unwrap_or((0, 0));
            let at = match cx.has(field) {
                true => read_integer(cx, field, Some(peer))?,
                // Each block's data starts aligned for any type.
                false if in_bytes => (packed - low + 15) & !15,
                false => packed,
            };
            packed = at.saturating_add(if in_bytes { high } else { count });
            within_limit(cx, packed.unsigned_abs())?;
            if i32::try_from(at).is_err() && !cx.function.large && spread != Spread::TypedWide {
                return Err(cx.blame(field, format!("displacement {at} needs `large = true`")));
            }
            let unit = if in_bytes { 1 } else { of.extent().into() };
            blocks.push(signature.block(i128::from(at) * unit)?);
            counts.push(Word::Int(signature.count));
            displacements.push(Word::Int(at));
            types.push(signature.handle);
        }
        let large = cx.function.large;
        let handle = match types.first() {
            Some(handle) => handle.clone(),
            None if in_bytes => constant!("byte").into(),
            None => ignored_type(cx, direction)?,
        };
        let args = vec![
            Arg::Array(if large { CType::Count } else { CType::Int }, counts),
            Arg::Array(
                if large || spread == Spread::TypedWide { CType::Aint } else { CType::Int },
                displacements,
            ),
            if in_bytes { Arg::Array(CType::DATATYPE, types) } else { handle.clone().into() },
        ];
        Ok(Self { direction, args, blocks, handle })
    }

    /// Appends the side's arguments and makes its buffer.
    pub fn pass(self, cx: &mut Context, args: &mut Vec<Arg>) -> Result<Option<Buffer>> {
        args.push(self.direction.pick(Arg::SendBuffer, Arg::RecvBuffer));
        args.extend(self.args);
        buffer(cx, self.direction, self.blocks, self.handle).map(Some)
    }

    /// The buffer of data that lies in some of this side's blocks, for a call in place.
    pub fn in_place(
        &self,
        cx: &mut Context,
        blocks: std::ops::Range<usize>,
    ) -> Result<Option<Buffer>> {
        buffer_in_place(cx, self.blocks[blocks].to_vec(), self.handle.clone()).map(Some)
    }
}

/// The arguments of a side that the call ignores on this rank: NULL, and the spec's count and type.
pub fn ignored(cx: &mut Context, direction: Direction, spread: Spread) -> Result<Vec<Arg>> {
    let count = cx.either(direction.pick(&SEND_COUNT, &RECV_COUNT), &COUNT);
    let mut args = vec![Word::NULL.into()];
    match spread {
        Spread::Even | Spread::One(None) => args.push(read_integer(cx, count, None)?.into()),
        Spread::One(Some(_)) => args.push(0usize.into()),
        _ => args.extend([Word::NULL.into(), Word::NULL.into()]),
    }
    args.push(ignored_type(cx, direction)?.into());
    Ok(args)
}

fn ignored_type(cx: &mut Context, direction: Direction) -> Result<Word> {
    let field = cx.either(direction.pick(&SEND_TYPE, &RECV_TYPE), &TYPE);
    let null = constant!("datatype_null");
    let datatype =
        cx.get(field, |value| if value.is(null) { Ok(None) } else { value.datatype().map(Some) })?;
    Ok(datatype.map_or(null.into(), |datatype| cx.datatype(&datatype)))
}

/// `MPI_IN_PLACE`, and nulls for the arguments that it makes the call ignore.
pub fn in_place_args(spread: Spread) -> Vec<Arg> {
    let no_type = constant!("datatype_null").into();
    let rest = match spread {
        Spread::One(_) | Spread::Even => vec![Word::Int(0), no_type],
        Spread::Varied => vec![Word::NULL, Word::NULL, no_type],
        Spread::Typed | Spread::TypedWide => vec![Word::NULL; 3],
    };
    [constant!("in_place").into()].into_iter().chain(rest).map(Arg::Word).collect()
}

//! Packing in `external32`, which the standard defines byte for byte.

use std::rc::Rc;

use super::BOTTOM;
use crate::calls::buffers::{Direction, Signature};
use crate::calls::fields::*;
use crate::calls::{Call, Field, local};
use crate::formula::Value;
use crate::model::external32;
use crate::plan::{Arg, Buffer, CType, Context, Effect, Expect};
use crate::problem::Result;

const POSITION: Field =
    Field::new("position", "The byte of the packed buffer at which the data starts.").default("0");
const ITEMS: &[Field] = &[TYPE.required(), COUNT.required(), LARGE];
const MOVES: &[Field] = &[POSITION, DATA, OFFSET, BOTTOM];

const EXAMPLE: &str = r#"
    { call = "pack_external_size", type = "vector(2, 1, 3, int)", count = 2 },
    { call = "pack_external", type = "vector(2, 1, 3, int)", count = 2 },
    { call = "unpack_external", type = "double", count = 3, position = 5 },
"#;

pub const CALLS: &[Call] = &[
    Call::new(
        "pack_external_size",
        size,
        "Checks that the size is enough for the data in `external32`.",
    )
    .fields(&[ITEMS, &[AS]])
    .example(EXAMPLE),
    Call::new(
        "pack_external",
        pack,
        "Checks each byte, and the position. Integers are cut to their external width first.",
    )
    .fields(&[ITEMS, MOVES])
    .example(EXAMPLE),
    Call::new("unpack_external", unpack, "Unpacks what the model has packed.")
        .fields(&[ITEMS, MOVES])
        .example(EXAMPLE),
];

fn representation() -> Arg {
    Arg::Text("external32".into())
}

fn size(cx: &mut Context) -> Result<()> {
    let signature = Signature::read(cx, Direction::Send, None)?;
    cx.spend(
        signature.datatype.elements as usize / 32
            * usize::from(signature.datatype.uniform.is_none()),
    )?;
    let size = external32::size(&signature.block(0)?);
    let output = Arg::out_as("size", CType::Aint, Expect::Between(size as i64, i64::MAX));
    let args = [representation()].into_iter().chain(signature.args()).chain([output]);
    cx.call(args.collect(), Effect::None);
    cx.bind(size.into());
    Ok(())
}

/// The same data in both forms.
struct Conversion {
    signature: Signature,
    native: Rc<[u8]>,
    external: Rc<[u8]>,
    packed: Buffer,
    /// The size of the packed buffer, and the position.
    extent: [Arg; 2],
}

impl Conversion {
    fn read(cx: &mut Context) -> Result<Self> {
        let signature = Signature::read(cx, Direction::Send, None)?;
        let (block, mut native) = (signature.block(0)?, local::input(cx, &signature)?.1.to_vec());
        cx.spend(native.len() / 128)?;
        external32::narrow(&block, &mut native);
        let external = external32::encode(&block, &native);
        let start = cx.get(&POSITION, Value::natural)? as i64;
        let packed = local::bytes(cx, start, external.len())?;
        let end = start + external.len() as i64;
        crate::calls::buffers::within_limit(cx, end as u64)?;
        let (initial, expect) = (Some(start.into()), vec![Expect::Is(end.into())]);
        let extent =
            [end.into(), Arg::Out { name: "position", ctype: CType::Aint, initial, expect }];
        // Also without data, the buffer reaches up to the position.
        let layout = crate::model::Layout { high: end, ..packed.layout };
        let packed = Buffer { layout, ..packed };
        Ok(Self { signature, native: native.into(), external: external.into(), packed, extent })
    }
}

fn pack(cx: &mut Context) -> Result<()> {
    let Conversion { signature, native, external, packed, extent } = Conversion::read(cx)?;
    let input = local::holding(signature.buffer(cx, Direction::Send)?, &native);
    let mut args = vec![representation(), Arg::SendBuffer];
    args.extend(signature.args().into_iter().chain([Arg::RecvBuffer]).chain(extent));
    local::call(cx, None, args, Some(input), local::output(packed, external))
}

fn unpack(cx: &mut Context) -> Result<()> {
    let Conversion { signature, native, external, packed, extent } = Conversion::read(cx)?;
    let output = local::output(signature.buffer(cx, Direction::Recv)?, native);
    let mut args = vec![representation(), Arg::SendBuffer];
    args.extend(extent.into_iter().chain([Arg::RecvBuffer]).chain(signature.args()));
    local::call(cx, None, args, Some(local::holding(packed, &external)), output)
}

//! How much a spec may ask for. The command line can raise each limit.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// Bytes in a spec file.
    pub file_bytes: u64,
    /// Cases of one spec at one world size.
    pub cases: u64,
    /// Loop iterations of one rank in one case.
    pub steps: u64,
    /// Bytes in one buffer, and in all the buffers of a rank's open requests.
    pub bytes: u64,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { file_bytes: 4 << 20, cases: 1_000_000, steps: 1_000_000_000, bytes: 4 << 30 };
}

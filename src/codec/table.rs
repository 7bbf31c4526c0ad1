//! The table of built-in filters.

use super::method::Method::{self, InParts, Verify, Whole};
use super::method::Needs::{Front, Scattered};
use super::{
    bitshuffle, blosc, blosc2, bzip2, deflate, fletcher32, lz4, lzf, nbit, scale_offset, shuffle, szip, zfp,
    zstd,
};

pub struct BuiltIn {
    /// The number under which The HDF Group has registered it.
    pub id: u16,
    /// Its name, which may depend on its parameters.
    pub name: fn(&[u32]) -> &'static str,
    pub method: Method,
}

static TABLE: &[BuiltIn] = &[
    BuiltIn { id: 1, name: |_| "deflate", method: Whole(deflate::decode) },
    BuiltIn { id: 2, name: |_| "shuffle", method: InParts(shuffle::decoder, |_| Scattered) },
    BuiltIn { id: 3, name: |_| "fletcher32", method: Verify(fletcher32::verify) },
    BuiltIn { id: 4, name: |_| "szip", method: Whole(szip::decode) },
    BuiltIn { id: 5, name: |_| "n-bit", method: Whole(nbit::decode) },
    BuiltIn { id: 6, name: |_| "scale-offset", method: Whole(scale_offset::decode) },
    BuiltIn { id: 307, name: |_| "bzip2", method: Whole(bzip2::decode) },
    BuiltIn { id: 32000, name: |_| "lzf", method: Whole(lzf::decode) },
    BuiltIn { id: 32001, name: |_| "blosc", method: InParts(blosc::decoder, blosc::needs) },
    BuiltIn { id: 32004, name: |_| "lz4", method: InParts(lz4::decoder, |_| Front) },
    BuiltIn { id: bitshuffle::ID, name: bitshuffle::name, method: InParts(bitshuffle::decoder, |_| Front) },
    BuiltIn { id: 32013, name: |_| "zfp", method: Whole(zfp::decode) },
    BuiltIn { id: 32015, name: |_| "zstd", method: Whole(zstd::decode) },
    BuiltIn { id: 32026, name: |_| "blosc2", method: InParts(blosc2::decoder, blosc2::needs) },
];

pub fn find(id: u16) -> Option<&'static BuiltIn> {
    TABLE.iter().find(|built_in| built_in.id == id)
}

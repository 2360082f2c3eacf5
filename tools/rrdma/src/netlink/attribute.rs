// SPDX-License-Identifier: GPL-2.0

//! Building the attributes of a request, and looking up those of a reply.

use netlink_packet_core::{DefaultNla, Nla, NlasIterator, NLA_F_NESTED};

use super::Failure;
use crate::value::until_nul;

/// The attributes of a request.
#[derive(Default)]
pub struct Builder(Vec<u8>);

impl Builder {
    pub fn put(mut self, kind: u16, payload: &[u8]) -> Self {
        let emitted = DefaultNla::new(kind, payload.into()).emit(&mut self.0);
        emitted.expect("numbers and names are far below 64 KiB");
        self
    }

    pub fn string(self, kind: u16, text: &[u8]) -> Self {
        self.put(kind, &[text, &[0]].concat())
    }

    pub fn nested(self, kind: u16, inner: &Self) -> Self {
        self.put(kind | NLA_F_NESTED, &inner.0)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// The attributes of a reply, or of a nest.
pub struct Attributes<'a>(NlasIterator<'a>);

impl<'a> Attributes<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Failure> {
        Ok(Self(NlasIterator::new(bytes)?))
    }

    pub fn all(&self, kind: u16) -> impl Iterator<Item = &'a [u8]> {
        let matching = self.0.filter(move |found| found.kind_bare() == kind);
        matching.map(|found| found.value())
    }

    pub fn has(&self, kind: u16) -> bool {
        self.all(kind).next().is_some()
    }

    /// Returns an attribute that must be there, with exactly this size.
    pub fn fixed<const N: usize>(&self, kind: u16) -> Result<[u8; N], Failure> {
        let payload = self.all(kind).next().ok_or(Failure::Malformed)?;
        payload.try_into().map_err(|_| Failure::Malformed)
    }

    /// The same, for one that may be missing.
    pub fn optional<const N: usize>(&self, kind: u16) -> Result<Option<[u8; N]>, Failure> {
        self.has(kind).then(|| self.fixed(kind)).transpose()
    }

    /// Returns a `u32`, if it is there.
    pub fn number(&self, kind: u16) -> Result<Option<u32>, Failure> {
        Ok(self.optional(kind)?.map(u32::from_ne_bytes))
    }

    /// Returns a string that must be there, without its NUL.
    pub fn string(&self, kind: u16) -> Result<&'a [u8], Failure> {
        let payload = self.all(kind).next();
        payload.map(until_nul).ok_or(Failure::Malformed)
    }
}

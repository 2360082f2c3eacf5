// SPDX-License-Identifier: GPL-2.0

//! Communication management (CM): the messages that set connections up and take them down.
//!
//! "Local" and "remote" are as the sender sees them. Fields for alternate paths and reliable
//! datagrams are left out: they are ignored when read, and written as zeros.

mod codes;
mod field;
mod ip;
mod messages;

pub use codes::{Reason, SidrStatus, Subject, Transport};
pub use ip::{IpHeader, PortSpace, ServiceId, IP_HEADER_LEN};
pub use messages::{Drep, Dreq, Mra, Rej, Rep, Req, Rtu, SidrRep, SidrReq};

use super::{Class, Header, Mad, Method, MAD_LEN};

/// The version of the class that these formats belong to (IBTA 16.7.1).
pub const CLASS_VERSION: u8 = 2;

macro_rules! any_message {
    ($($name:ident = $attr_id:literal,)*) => {
        /// Any CM message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Message {
            $($name($name),)*
        }

        impl Message {
            /// Reads the message that `attr_id` says `mad` holds, if it is one of these.
            pub fn parse(attr_id: u16, mad: &Mad) -> Option<Self> {
                match attr_id {
                    $($attr_id => Some(Self::$name($name::parse(mad))),)*
                    _ => None,
                }
            }

            /// Returns the whole MAD.
            pub fn to_mad(&self, tid: u64) -> Mad {
                match self {
                    $(Self::$name(message) => message.to_mad(tid),)*
                }
            }
        }

        $(impl $name {
            /// Returns the whole MAD.
            pub fn to_mad(&self, tid: u64) -> Mad {
                let mut mad = blank($attr_id, tid);
                self.write(&mut mad);
                mad
            }
        })*
    };
}

any_message! {
    Req = 0x10,
    Mra = 0x11,
    Rej = 0x12,
    Rep = 0x13,
    Rtu = 0x14,
    Dreq = 0x15,
    Drep = 0x16,
    SidrReq = 0x17,
    SidrRep = 0x18,
}

fn blank(attr_id: u16, tid: u64) -> Mad {
    let mut mad = [0; MAD_LEN];
    let header = Header::new(Class::COMMUNICATION, CLASS_VERSION, Method::SEND, attr_id);
    // A whole MAD always has room for its header.
    let _ = Header { tid, ..header }.write(&mut mad);
    mad
}

/// Returns `bytes` with zeros after them, as a field of private data, unless they are too many.
pub fn padded<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let mut field = [0; N];
    field.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(field)
}

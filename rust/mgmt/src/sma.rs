// SPDX-License-Identifier: GPL-2.0

//! The subnet management agent of a channel adapter with one port.
//!
//! The port is 4X SDR with one data VL, one GUID and 32 P_Keys. It sends no traps.

mod m_key;
mod port_info;

pub use port_info::{PhysicalState, PortState};

use rrdma_wire::mad::{Header, Mad, Method, Smp, SmpAttribute, SmpData, Status, BASE_VERSION};

use crate::fields::{get, put};
use crate::Instant;
use m_key::{Access, MKey};
use port_info::Settings;

/// The number of the port.
pub const PORT: u8 = 1;

/// The length of the P_Key table: one block.
pub const PKEYS: usize = 32;

/// LinkWidthActive, which says 4X.
pub const ACTIVE_WIDTH: u8 = 2;

/// LinkSpeedActive, which says 2.5 Gb/s a lane.
pub const ACTIVE_SPEED: u8 = 1;

/// MTUCap, which says 4096 bytes.
pub const MAX_MTU: u8 = 5;

const CLASS_VERSION: u8 = 1;
const CHANNEL_ADAPTER: u8 = 1;
const DEFAULT_PKEY: u16 = 0xffff;

// The capability mask.
const IS_SM: u32 = 1 << 1;
const SL_MAPPING: u32 = 1 << 6;
const SYSTEM_IMAGE_GUID: u32 = 1 << 11;
const CLIENT_REREGISTRATION: u32 = 1 << 25;

/// What never changes about a node. A subnet manager refuses a node or port GUID that is zero,
/// or that another node has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The GUID of the system that the node is part of.
    pub system_guid: u64,
    /// The node's GUID.
    pub node_guid: u64,
    /// The port's GUID.
    pub port_guid: u64,
    /// The vendor's OUI.
    pub vendor_id: [u8; 3],
}

/// What the host may have to announce, or act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The logical or physical state of the port.
    pub state: bool,
    /// The link was told to go down, for a moment or for good. The host passes that on to the
    /// other end with [`Sma::train`].
    pub link_reset: bool,
    /// The LID or the LMC.
    pub lid: bool,
    /// The subnet manager's LID or SL.
    pub sm: bool,
    /// The GID prefix.
    pub gid: bool,
    /// The P_Key table.
    pub pkeys: bool,
    /// The subnet manager asks clients to subscribe again.
    pub reregister: bool,
}

/// What became of a MAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The answer has been written, and goes back like any other SMP.
    Answered(Changes),
    /// It is for a subnet manager or another of the engine's agents.
    Unclaimed,
    /// It failed the M_Key check, and gets no answer.
    BadKey,
}

/// The agent, and the state of the port that it manages.
#[derive(Clone, Debug)]
pub struct Sma {
    identity: Identity,
    description: SmpData,
    is_sm: bool,
    key: MKey,
    settings: Settings,
    state: PortState,
    enabled: bool,
    peer_enabled: bool,
    pkeys: [u16; PKEYS],
    sl_to_vl: [u8; 8],
}

impl Sma {
    /// Returns an agent whose port is down until [`train`](Self::train).
    pub fn new(identity: Identity, description: &[u8]) -> Self {
        Self {
            identity,
            description: get(description, 0),
            is_sm: false,
            key: MKey::default(),
            settings: Settings::INITIAL,
            state: PortState::Down,
            enabled: true,
            peer_enabled: false,
            pkeys: core::array::from_fn(|index| if index == 0 { DEFAULT_PKEY } else { 0 }),
            sl_to_vl: [0; 8],
        }
    }

    /// Restarts the link, given whether there is a port at the other end that
    /// [`is_enabled`](Self::is_enabled). The port ends up in Init or in Down.
    pub fn train(&mut self, peer_enabled: bool) -> Changes {
        let before = (self.state, self.physical_state());
        self.peer_enabled = peer_enabled;
        self.state = match self.physical_state() {
            PhysicalState::LinkUp => PortState::Init,
            _ => PortState::Down,
        };
        Changes {
            state: before != (self.state, self.physical_state()),
            ..Changes::default()
        }
    }

    /// Handles a valid MAD whose route ends here. `answer` is written only if the verdict says so.
    pub fn process(&mut self, request: &Mad, answer: &mut Mad, now: Instant) -> Verdict {
        let asks = |smp: &Smp<'_>| matches!(smp.header.method, Method::GET | Method::SET);
        let smp = Smp::parse(request).ok().filter(asks);
        let Some(Smp {
            header,
            m_key,
            data: asked,
            ..
        }) = smp.filter(|s| s.header.class.is_smi())
        else {
            return Verdict::Unclaimed;
        };
        let is_set = header.method == Method::SET;
        let Some(access) = self.key.check(m_key, is_set, now) else {
            return Verdict::BadKey;
        };
        if matches!(header.attr_id, SmpAttribute::SM_INFO | SmpAttribute::NOTICE) {
            return Verdict::Unclaimed;
        }

        // The answer to a Set, even to one that is refused, holds the attribute as it now is.
        let mut data = [0; 64];
        let outcome = check_address(&header).and_then(|()| {
            let outcome = match is_set {
                true => self.set(header.attr_id, asked),
                false => Ok(Changes::default()),
            };
            self.get(header.attr_id, access, &mut data).and(outcome)
        });
        *answer = *request;
        // A whole MAD has room for both.
        let _ = header
            .answer(outcome.err().unwrap_or(Status::OK))
            .write(answer);
        let _ = Smp::write_data(answer, &data);
        Verdict::Answered(outcome.unwrap_or_default())
    }

    fn get(&self, attribute: u16, access: Access, data: &mut SmpData) -> Result<(), Status> {
        match attribute {
            SmpAttribute::NODE_DESCRIPTION => *data = self.description,
            // IBTA 14.2.5.3.
            SmpAttribute::NODE_INFO => {
                put(data, 0, &[BASE_VERSION, CLASS_VERSION, CHANNEL_ADAPTER, 1]);
                put(data, 4, &self.identity.system_guid.to_be_bytes());
                put(data, 12, &self.identity.node_guid.to_be_bytes());
                put(data, 20, &self.identity.port_guid.to_be_bytes());
                put(data, 28, &(PKEYS as u16).to_be_bytes());
                put(data, 36, &[PORT]);
                put(data, 37, &self.identity.vendor_id);
            }
            SmpAttribute::GUID_INFO => put(data, 0, &self.identity.port_guid.to_be_bytes()),
            SmpAttribute::PORT_INFO => self.get_port_info(access, data),
            SmpAttribute::PKEY_TABLE => {
                for (entry, pkey) in data.chunks_exact_mut(2).zip(self.pkeys) {
                    put(entry, 0, &pkey.to_be_bytes());
                }
            }
            SmpAttribute::SL_TO_VL_TABLE => put(data, 0, &self.sl_to_vl),
            // That includes VLArbitrationTable, which a port with one data VL does not have.
            _ => return Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
        Ok(())
    }

    fn set(&mut self, attribute: u16, data: &SmpData) -> Result<Changes, Status> {
        let mut changes = Changes::default();
        match attribute {
            SmpAttribute::PORT_INFO => return self.set_port_info(data),
            SmpAttribute::PKEY_TABLE => {
                for (pkey, entry) in self.pkeys.iter_mut().zip(data.chunks_exact(2)) {
                    let new = u16::from_be_bytes(get(entry, 0));
                    changes.pkeys |= core::mem::replace(pkey, new) != new;
                }
            }
            SmpAttribute::SL_TO_VL_TABLE => self.sl_to_vl = get(data, 0),
            // The first GUID is read-only, and there is no other.
            SmpAttribute::GUID_INFO => {}
            _ => return Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
        Ok(changes)
    }

    /// Sets the IsSM capability, which tells other subnet managers that one runs here.
    pub fn set_is_sm(&mut self, is_sm: bool) {
        self.is_sm = is_sm;
    }

    /// Sets the node's name, of which 64 bytes are kept.
    pub fn set_description(&mut self, description: &[u8]) {
        self.description = get(description, 0);
    }

    /// Returns the node's name, padded with zeros.
    pub fn description(&self) -> &SmpData {
        &self.description
    }

    /// Returns the GUIDs.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Returns the capability mask.
    pub fn capability_mask(&self) -> u32 {
        let is_sm = if self.is_sm { IS_SM } else { 0 };
        SL_MAPPING | SYSTEM_IMAGE_GUID | CLIENT_REREGISTRATION | is_sm
    }

    /// Returns the P_Key table.
    pub fn pkeys(&self) -> &[u16; PKEYS] {
        &self.pkeys
    }
}

/// Checks the version, and that the modifier names a port or block that exists.
fn check_address(header: &Header) -> Result<(), Status> {
    if header.class_version != CLASS_VERSION {
        return Err(Status::BAD_VERSION);
    }
    let exists = match header.attr_id {
        // Port 0 is the port of arrival. The top bit only says that the SM knows extended speeds.
        SmpAttribute::PORT_INFO => header.attr_mod & !(1 << 31) <= u32::from(PORT),
        // The upper half selects the port of a switch.
        SmpAttribute::PKEY_TABLE => header.attr_mod & 0xffff == 0,
        SmpAttribute::GUID_INFO => header.attr_mod == 0,
        _ => true,
    };
    exists.then_some(()).ok_or(Status::INVALID_VALUE)
}

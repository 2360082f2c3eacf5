// SPDX-License-Identifier: GPL-2.0

//! The records of ports.

use rrdma_mgmt::Instant;

use crate::counters::Counters;
use crate::m_key::MKey;
use crate::partition::PKeyTable;
use crate::plan::PortId;
use crate::rate::{Rate, Rates};

/// MTUCap, which says 4096 bytes.
pub const MAX_MTU: u8 = 5;

/// VLCap, which says VL0 to VL7.
pub const DATA_VLS: u8 = 4;

/// The bits of CapabilityMask.
pub(crate) mod capability {
    pub(crate) const IS_SM: u32 = 1 << 1;
    pub(crate) const TRAP: u32 = 1 << 3;
    pub(crate) const SL_MAPPING: u32 = 1 << 6;
    pub(crate) const SYSTEM_IMAGE_GUID: u32 = 1 << 11;
    pub(crate) const EXTENDED_SPEEDS: u32 = 1 << 14;
    pub(crate) const MASK_2: u32 = 1 << 15;
    pub(crate) const COMMUNICATION_MANAGEMENT: u32 = 1 << 16;
    pub(crate) const MASK_NOTICE: u32 = 1 << 22;
    pub(crate) const CLIENT_REREGISTRATION: u32 = 1 << 25;
    pub(crate) const LOCAL_CHANGES_NOTICE: u32 = 1 << 26;
}

/// The bits of CapabilityMask2.
pub(crate) mod capability_2 {
    pub(crate) const WIDTH_2X: u16 = 1 << 4;
    pub(crate) const HDR: u16 = 1 << 5;
    pub(crate) const NDR: u16 = 1 << 10;
    pub(crate) const EXTENDED_SPEEDS_2: u16 = 1 << 11;
    pub(crate) const XDR: u16 = 1 << 12;
}

/// The logical state of a port, numbered as in PortInfo and in sysfs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PortState {
    /// There is no link.
    Down = 1,
    /// Only SMPs pass.
    Init = 2,
    /// The port is configured. It receives all packets, and sends only SMPs.
    Armed = 3,
    /// All packets pass.
    Active = 4,
}

/// The physical state of a port, numbered as in PortInfo and in sysfs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhysicalState {
    /// Nothing answers at the other end.
    Polling = 2,
    /// A subnet manager has turned the port off.
    Disabled = 3,
    /// The link is up.
    LinkUp = 5,
}

/// What a subnet manager sets on any port. Those that nothing here obeys are kept all the same,
/// because opensm repeats a Set in every sweep until it reads back what it wrote.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Settings {
    pub(crate) enabled: Rates,
    pub(crate) mtu: u8,
    /// OperationalVLs.
    pub(crate) vls: u8,
    pub(crate) enforces_inbound: bool,
    pub(crate) enforces_outbound: bool,
    pub(crate) down_default: u8,
    pub(crate) vl_high_limit: u8,
    pub(crate) stall_and_lifetime: u8,
    pub(crate) error_thresholds: u8,
}

/// Any port, a switch's port 0 included.
pub(crate) struct Port {
    pub(crate) id: PortId,
    /// The index of the end port that speaks for it: its own, or that of its switch's port 0.
    pub(crate) end: usize,
    /// The index of its switch.
    pub(crate) switch: Option<usize>,
    /// The index of the port at the other end of its cable.
    pub(crate) peer: Option<usize>,
    /// The record of its SL-to-VL table. A switch's port has one for each port of arrival.
    pub(crate) sl_to_vl: usize,
    pub(crate) state: PortState,
    pub(crate) is_plugged: bool,
    pub(crate) is_disabled: bool,
    pub(crate) supported: Rates,
    pub(crate) active: Rate,
    pub(crate) settings: Settings,
    pub(crate) pkeys: PKeyTable,
    pub(crate) counters: Counters,
}

impl Port {
    pub(crate) fn new(id: PortId, end: usize, switch: Option<usize>, sl_to_vl: usize) -> Self {
        let supported = Rate::DEFAULT.supported();
        Self {
            id,
            end,
            switch,
            peer: None,
            sl_to_vl,
            state: PortState::Down,
            is_plugged: false,
            is_disabled: false,
            supported,
            active: Rate::DEFAULT,
            // The MTU and the VLs start at what opensm will choose, or it would reset the link to
            // change them.
            settings: Settings {
                enabled: supported,
                mtu: MAX_MTU,
                vls: DATA_VLS,
                enforces_inbound: false,
                enforces_outbound: false,
                down_default: PhysicalState::Polling as u8,
                vl_high_limit: 0,
                stall_and_lifetime: 0,
                error_thresholds: 0,
            },
            pkeys: PKeyTable::new(),
            counters: Counters::default(),
        }
    }

    /// Makes `rate` the best that the port can do.
    pub(crate) fn set_rate(&mut self, rate: Rate) {
        self.active = rate;
        self.supported = rate.supported();
        self.settings.enabled = self.supported;
    }

    /// Returns whether it has a GUID and LIDs, as all but a switch's external ports do.
    pub(crate) fn is_end_port(&self) -> bool {
        self.switch.is_none() || self.id.port == 0
    }

    pub(crate) fn physical_state(&self) -> PhysicalState {
        match (self.is_disabled, self.state) {
            (true, _) => PhysicalState::Disabled,
            (false, PortState::Down) => PhysicalState::Polling,
            (false, _) => PhysicalState::LinkUp,
        }
    }
}

/// What a subnet manager sets on an end port, and the violations that it may clear.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct EndSettings {
    pub(crate) gid_prefix: u64,
    pub(crate) lid: u16,
    pub(crate) lmc: u8,
    pub(crate) sm_lid: u16,
    pub(crate) sm_sl: u8,
    pub(crate) subnet_timeout: u8,
    pub(crate) bad_pkeys: u16,
    pub(crate) bad_qkeys: u16,
}

/// An end port's traps that have not been repressed.
#[derive(Default)]
pub(crate) struct Traps {
    /// The TID of trap 128.
    pub(crate) link_state: Option<u64>,
    /// The TID of trap 144.
    pub(crate) local_change: Option<u64>,
    /// Whether trap 144 tells of a new description.
    pub(crate) is_renamed: bool,
    pub(crate) sends_left: u8,
    /// When they are next sent, if the port is in the subnet's queue.
    pub(crate) due: Option<Instant>,
    /// Its neighbours in that queue.
    pub(crate) earlier: Option<usize>,
    pub(crate) later: Option<usize>,
}

/// What a port with a GUID has beyond other ports.
pub(crate) struct EndPort {
    /// The index of the rest of it.
    pub(crate) port: usize,
    pub(crate) guid: u64,
    pub(crate) is_attached: bool,
    pub(crate) capabilities: u32,
    pub(crate) capabilities_2: u16,
    pub(crate) settings: EndSettings,
    pub(crate) key: MKey,
    pub(crate) traps: Traps,
}

impl EndPort {
    pub(crate) fn new(port: usize, guid: u64) -> Self {
        Self {
            port,
            guid,
            is_attached: false,
            capabilities: 0,
            capabilities_2: 0,
            settings: EndSettings {
                gid_prefix: 0xfe80 << 48,
                ..EndSettings::default()
            },
            key: MKey::default(),
            traps: Traps::default(),
        }
    }

    /// Returns whether `lid` is one of the LIDs that this port was given.
    pub(crate) fn has_lid(&self, lid: u16) -> bool {
        let own = &self.settings;
        own.lid != 0 && (lid ^ own.lid).checked_shr(own.lmc.into()) == Some(0)
    }
}

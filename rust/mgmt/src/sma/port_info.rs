// SPDX-License-Identifier: GPL-2.0

//! The PortInfo attribute: a port's addresses and the state of its link (IBTA 14.2.5.6).

use rrdma_wire::mad::{SmpData, Status};
use rrdma_wire::Gid;

use super::m_key::Access;
use super::{Changes, Sma, ACTIVE_SPEED, ACTIVE_WIDTH, MAX_MTU, PORT};
use crate::fields::{get, put};

// Offsets. Where two fields share a byte, the name has the upper one first.
const M_KEY: usize = 0;
const GID_PREFIX: usize = 8;
const LID: usize = 16;
const SM_LID: usize = 18;
const CAPABILITY_MASK: usize = 20;
const LEASE_PERIOD: usize = 26;
const LOCAL_PORT: usize = 28;
const WIDTH_ENABLED: usize = 29;
const WIDTH_SUPPORTED: usize = 30;
const WIDTH_ACTIVE: usize = 31;
const SPEED_SUPPORTED_AND_STATE: usize = 32;
const PHYSICAL_AND_DOWN_DEFAULT: usize = 33;
const PROTECTION_AND_LMC: usize = 34;
const SPEED_ACTIVE_AND_ENABLED: usize = 35;
const MTU_AND_SM_SL: usize = 36;
const VL_CAP_AND_INIT_TYPE: usize = 37;
const VL_HIGH_LIMIT: usize = 38;
const INIT_REPLY_AND_MTU_CAP: usize = 41;
const VLS_AND_ENFORCEMENT: usize = 43;
const M_KEY_VIOLATIONS: usize = 44;
const GUID_CAP: usize = 50;
const REREGISTER_AND_TIMEOUT: usize = 51;
const RESPONSE_TIME: usize = 52;
const ERROR_THRESHOLDS: usize = 53;

/// In the fields that ask for an action or a choice.
const NO_CHANGE: u8 = 0;

const DOWN: u8 = PortState::Down as u8;
const ARMED: u8 = PortState::Armed as u8;
const ACTIVE: u8 = PortState::Active as u8;
const SLEEP: u8 = 1;
const POLLING: u8 = PhysicalState::Polling as u8;
const DISABLED: u8 = PhysicalState::Disabled as u8;

/// 1X and 4X: there is no code for 4X alone.
const WIDTHS: u8 = 3;
const ONLY_VL0: u8 = 1;
const FIRST_MULTICAST_LID: u16 = 0xc000;

/// 4.096 µs times two to this power: about a second.
const ABOUT_A_SECOND: u8 = 18;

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

/// What a subnet manager sets. Those that nothing here obeys are kept all the same, because opensm
/// repeats a Set in every sweep until it reads back what it wrote.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    gid_prefix: u64,
    lid: u16,
    lmc: u8,
    sm_lid: u16,
    sm_sl: u8,
    mtu: u8,
    widths: u8,
    down_default: u8,
    vl_high_limit: u8,
    subnet_timeout: u8,
    error_thresholds: u8,
}

impl Settings {
    /// The MTU starts at what opensm will choose, or it would reset the link to change it.
    pub(super) const INITIAL: Self = Self {
        gid_prefix: 0xfe80 << 48,
        lid: 0,
        lmc: 0,
        sm_lid: 0,
        sm_sl: 0,
        mtu: MAX_MTU,
        widths: WIDTHS,
        down_default: POLLING,
        vl_high_limit: 0,
        subnet_timeout: 0,
        error_thresholds: 0,
    };

    /// Returns the settings that a Set asks for, if the port can do all that it asks.
    fn updated(&self, data: &SmpData) -> Option<Self> {
        let (mtu, sm_sl) = nibbles(data, MTU_AND_SM_SL);
        let new = Self {
            gid_prefix: u64::from_be_bytes(get(data, GID_PREFIX)),
            lid: u16::from_be_bytes(get(data, LID)),
            lmc: byte(data, PROTECTION_AND_LMC) & 0x07,
            sm_lid: u16::from_be_bytes(get(data, SM_LID)),
            sm_sl,
            mtu,
            widths: match byte(data, WIDTH_ENABLED) {
                NO_CHANGE => self.widths,
                widths => widths & WIDTHS,
            },
            down_default: match nibbles(data, PHYSICAL_AND_DOWN_DEFAULT).1 {
                NO_CHANGE => self.down_default,
                state @ (SLEEP | POLLING) => state,
                _ => return None,
            },
            vl_high_limit: byte(data, VL_HIGH_LIMIT),
            subnet_timeout: byte(data, REREGISTER_AND_TIMEOUT) & 0x1f,
            error_thresholds: byte(data, ERROR_THRESHOLDS),
        };
        let speeds = nibbles(data, SPEED_ACTIVE_AND_ENABLED).1;
        let valid = new.lid.max(new.sm_lid) < FIRST_MULTICAST_LID
            && (1..=MAX_MTU).contains(&mtu)
            && new.widths & ACTIVE_WIDTH != 0
            && (speeds == NO_CHANGE || speeds & ACTIVE_SPEED != 0)
            && nibbles(data, VLS_AND_ENFORCEMENT).0 <= ONLY_VL0;
        valid.then_some(new)
    }
}

/// What a Set asks of the link.
enum Transition {
    To(PortState),
    Reset { enabled: bool },
}

impl Sma {
    pub(super) fn get_port_info(&self, access: Access, data: &mut SmpData) {
        let settings = &self.settings;
        if access == Access::Full {
            put(data, M_KEY, &self.key.value.to_be_bytes());
        }
        put(data, GID_PREFIX, &settings.gid_prefix.to_be_bytes());
        put(data, LID, &settings.lid.to_be_bytes());
        put(data, SM_LID, &settings.sm_lid.to_be_bytes());
        put(data, CAPABILITY_MASK, &self.capability_mask().to_be_bytes());
        put(data, LEASE_PERIOD, &self.key.lease_seconds.to_be_bytes());
        put(data, M_KEY_VIOLATIONS, &self.key.violations.to_be_bytes());

        let pair = |high: u8, low: u8| (high << 4) | low;
        let physical = self.physical_state() as u8;
        for (offset, value) in [
            (LOCAL_PORT, PORT),
            (WIDTH_ENABLED, settings.widths),
            (WIDTH_SUPPORTED, WIDTHS),
            (WIDTH_ACTIVE, ACTIVE_WIDTH),
            (
                SPEED_SUPPORTED_AND_STATE,
                pair(ACTIVE_SPEED, self.state as u8),
            ),
            (
                PHYSICAL_AND_DOWN_DEFAULT,
                pair(physical, settings.down_default),
            ),
            (
                PROTECTION_AND_LMC,
                (self.key.protection << 6) | settings.lmc,
            ),
            (SPEED_ACTIVE_AND_ENABLED, pair(ACTIVE_SPEED, ACTIVE_SPEED)),
            (MTU_AND_SM_SL, pair(settings.mtu, settings.sm_sl)),
            (VL_CAP_AND_INIT_TYPE, pair(ONLY_VL0, 0)),
            (VL_HIGH_LIMIT, settings.vl_high_limit),
            (INIT_REPLY_AND_MTU_CAP, MAX_MTU),
            (VLS_AND_ENFORCEMENT, pair(ONLY_VL0, 0)),
            (GUID_CAP, 1),
            (REREGISTER_AND_TIMEOUT, settings.subnet_timeout),
            (RESPONSE_TIME, ABOUT_A_SECOND),
            (ERROR_THRESHOLDS, settings.error_thresholds),
        ] {
            put(data, offset, &[value]);
        }
    }

    /// Applies all of a Set, or none of it.
    pub(super) fn set_port_info(&mut self, data: &SmpData) -> Result<Changes, Status> {
        let (old, old_states) = (self.settings, (self.state, self.physical_state()));
        let new = old.updated(data).ok_or(Status::INVALID_VALUE)?;
        let transition = self.transition(data).ok_or(Status::INVALID_VALUE)?;

        self.settings = new;
        self.key.value = u64::from_be_bytes(get(data, M_KEY));
        self.key.protection = byte(data, PROTECTION_AND_LMC) >> 6;
        self.key.lease_seconds = u16::from_be_bytes(get(data, LEASE_PERIOD));
        if get(data, M_KEY_VIOLATIONS) == [0, 0] {
            self.key.violations = 0;
        }
        match transition {
            Transition::To(state) => self.state = state,
            Transition::Reset { enabled } => {
                self.enabled = enabled;
                self.train(self.peer_enabled);
            }
        }
        Ok(Changes {
            state: old_states != (self.state, self.physical_state()),
            link_reset: matches!(transition, Transition::Reset { .. }),
            lid: (old.lid, old.lmc) != (new.lid, new.lmc),
            sm: (old.sm_lid, old.sm_sl) != (new.sm_lid, new.sm_sl),
            gid: old.gid_prefix != new.gid_prefix,
            pkeys: false,
            reregister: byte(data, REREGISTER_AND_TIMEOUT) & 0x80 != 0,
        })
    }

    fn transition(&self, data: &SmpData) -> Option<Transition> {
        use PortState::{Active, Armed, Init};

        let logical = nibbles(data, SPEED_SUPPORTED_AND_STATE).1;
        let physical = nibbles(data, PHYSICAL_AND_DOWN_DEFAULT).0;
        let enabled = self.enabled;
        Some(match (logical, physical, self.state) {
            (NO_CHANGE, NO_CHANGE, state) => Transition::To(state),
            // Asking for the present state succeeds, because the Set may be a retransmission.
            (ARMED, NO_CHANGE, Init | Armed) => Transition::To(Armed),
            (ACTIVE, NO_CHANGE, Armed | Active) => Transition::To(Active),
            (DOWN, NO_CHANGE, _) => Transition::Reset { enabled },
            (NO_CHANGE | DOWN, SLEEP | POLLING, _) => Transition::Reset { enabled: true },
            (NO_CHANGE | DOWN, DISABLED, _) => Transition::Reset { enabled: false },
            _ => return None,
        })
    }

    /// Returns the logical state.
    pub fn state(&self) -> PortState {
        self.state
    }

    /// Returns the physical state.
    pub fn physical_state(&self) -> PhysicalState {
        match (self.enabled, self.peer_enabled) {
            (false, _) => PhysicalState::Disabled,
            (true, false) => PhysicalState::Polling,
            (true, true) => PhysicalState::LinkUp,
        }
    }

    /// Returns whether this end would bring a link up.
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// Returns the base LID, which is 0 until a subnet manager gives one.
    pub fn lid(&self) -> u16 {
        self.settings.lid
    }

    /// Returns how many low bits of a LID choose a path to this port.
    pub fn lmc(&self) -> u8 {
        self.settings.lmc
    }

    /// Returns whether `lid` is one of the LIDs that this port was given.
    pub fn has_lid(&self, lid: u16) -> bool {
        self.lid() != 0 && (lid ^ self.lid()).checked_shr(self.lmc().into()) == Some(0)
    }

    /// Returns the subnet manager's LID.
    pub fn sm_lid(&self) -> u16 {
        self.settings.sm_lid
    }

    /// Returns the service level for MADs to the subnet manager.
    pub fn sm_sl(&self) -> u8 {
        self.settings.sm_sl
    }

    /// Returns the subnet's prefix.
    pub fn gid_prefix(&self) -> u64 {
        self.settings.gid_prefix
    }

    /// Returns the port's only GID: the prefix, then the GUID.
    pub fn gid(&self) -> Gid {
        let mut gid = Gid::default();
        put(&mut gid.0, 0, &self.gid_prefix().to_be_bytes());
        put(&mut gid.0, 8, &self.identity.port_guid.to_be_bytes());
        gid
    }

    /// Returns the link's MTU, from 1 for 256 bytes to [`MAX_MTU`].
    pub fn active_mtu(&self) -> u8 {
        self.settings.mtu
    }

    /// Returns the exponent of the subnet's longest delay.
    pub fn subnet_timeout(&self) -> u8 {
        self.settings.subnet_timeout
    }
}

fn byte(data: &SmpData, offset: usize) -> u8 {
    u8::from_be_bytes(get(data, offset))
}

fn nibbles(data: &SmpData, offset: usize) -> (u8, u8) {
    let byte = byte(data, offset);
    (byte >> 4, byte & 0x0f)
}

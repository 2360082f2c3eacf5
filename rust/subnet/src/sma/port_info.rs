// SPDX-License-Identifier: GPL-2.0

//! The PortInfo attribute: a port's addresses and the state of its link (IBTA 14.2.5.6).

use rrdma_mgmt::fields::{get, put};
use rrdma_mgmt::Storage;
use rrdma_wire::mad::{SmpData, Status};

use super::tables::ARBITRATION_ENTRIES;
use super::{Request, INVALID};
use crate::m_key::{Access, MKey};
use crate::node::UNICAST_LIDS;
use crate::port::{EndPort, EndSettings, Port, Settings};
use crate::rate::{Family, Rates};
use crate::{Host, PhysicalState, PortState, Subnet, DATA_VLS, MAX_MTU};

// Offsets. Where fields share a byte, the name has the upper one first.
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
const ARBITRATION_CAPS: usize = 39;
const INIT_REPLY_AND_MTU_CAP: usize = 41;
const STALL_AND_LIFETIME: usize = 42;
const VLS_AND_ENFORCEMENT: usize = 43;
const M_KEY_VIOLATIONS: usize = 44;
const P_KEY_VIOLATIONS: usize = 46;
const Q_KEY_VIOLATIONS: usize = 48;
const GUID_CAP: usize = 50;
const REREGISTER_AND_TIMEOUT: usize = 51;
const RESPONSE_TIME: usize = 52;
const ERROR_THRESHOLDS: usize = 53;
const EXTENDED_2_ACTIVE_SUPPORTED_ENABLED: usize = 56;
const CAPABILITY_MASK_2: usize = 60;
const EXTENDED_ACTIVE_AND_SUPPORTED: usize = 62;
const EXTENDED_ENABLED: usize = 63;

// Offsets in MlnxExtPortInfo.
const FDR10_SUPPORTED: usize = 7;
const FDR10_ENABLED: usize = 11;
const FDR10_ACTIVE: usize = 15;

/// In the fields that ask for an action or a choice.
const NO_CHANGE: u8 = 0;
/// In LinkSpeedExtEnabled.
const NO_EXTENDED_SPEED: u8 = 30;

const DOWN: u8 = PortState::Down as u8;
const ARMED: u8 = PortState::Armed as u8;
const ACTIVE: u8 = PortState::Active as u8;
const SLEEP: u8 = 1;
const POLLING: u8 = PhysicalState::Polling as u8;
const DISABLED: u8 = PhysicalState::Disabled as u8;

const ENFORCE_INBOUND: u8 = 0x08;
const ENFORCE_OUTBOUND: u8 = 0x04;
const REREGISTER: u8 = 0x80;

/// 4.096 µs times two to this power: about a second.
const ABOUT_A_SECOND: u8 = 18;

/// What a Set asks of the link.
enum Transition {
    To(PortState),
    Reset { is_disabled: bool },
}

impl<S: Storage> Subnet<S> {
    pub(super) fn port_info(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
        host: &mut impl Host,
    ) -> Result<(), Status> {
        let index = self.named_port(request).ok_or(INVALID)?;
        let outcome = request
            .set
            .map_or(Some(()), |asked| self.set_port_info(index, asked, host));
        let port = self.ports.get(index).ok_or(INVALID)?;
        write_link(port, data);
        data[LOCAL_PORT] = self.number(request.at);
        if let Some(end) = self.ends.get(port.end).filter(|_| port.is_end_port()) {
            write_end(end, request.access, data);
        }
        outcome.ok_or(INVALID)
    }

    pub(super) fn mlnx_port_info(
        &mut self,
        request: &Request<'_>,
        data: &mut SmpData,
    ) -> Result<(), Status> {
        let port = self
            .named_port(request)
            .and_then(|port| self.ports.get_mut(port));
        let port = port.ok_or(INVALID)?;
        let supported = port.supported.speeds(Family::FDR10);
        if let Some(asked) = request.set {
            port.settings
                .enabled
                .set_speeds(Family::FDR10, asked[FDR10_ENABLED] & supported);
        }
        data[FDR10_SUPPORTED] = supported;
        data[FDR10_ENABLED] = port.settings.enabled.speeds(Family::FDR10);
        data[FDR10_ACTIVE] = port.active.active(Family::FDR10);
        Ok(())
    }

    fn named_port(&self, request: &Request<'_>) -> Option<usize> {
        // The top bit only says that the manager knows extended speeds.
        let number = u8::try_from(request.modifier & !(1 << 31)).ok()?;
        // Except on a switch, port 0 is the port of arrival.
        self.node_of(request.at)?
            .port(number)
            .or((number == 0).then_some(request.at))
    }

    /// Applies all of a Set, or none of it.
    fn set_port_info(&mut self, index: usize, asked: &SmpData, host: &mut impl Host) -> Option<()> {
        let is_enhanced = self.node_of(index)?.is_enhanced;
        let port = self.ports.get_mut(index)?;
        let end = self.ends.get_mut(port.end)?;
        let before = (port.state, port.settings.mtu, end.settings);
        let (settings, transition) = match port.id.port == 0 && !is_enhanced {
            // A base port 0 has no link, and these fields mean nothing there.
            true => (port.settings, Transition::To(port.state)),
            false => (link_settings(port, asked)?, transition(port, asked)?),
        };
        if port.is_end_port() {
            end.settings = end_settings(&end.settings, asked)?;
            set_key(&mut end.key, asked);
        }
        port.settings = settings;

        let reregister = asked[REREGISTER_AND_TIMEOUT] & REREGISTER != 0;
        match transition {
            Transition::To(state) => {
                port.state = state;
                if reregister || before != (state, settings.mtu, end.settings) {
                    self.announce(index, reregister, host);
                }
            }
            Transition::Reset { .. } if port.id.port == 0 => port.state = PortState::Init,
            Transition::Reset { is_disabled } => {
                port.is_disabled = is_disabled;
                self.train(index, host);
                if reregister {
                    self.announce(index, true, host);
                }
            }
        }
        Some(())
    }
}

fn write_link(port: &Port, data: &mut SmpData) {
    let (settings, supported, active) = (&port.settings, port.supported, port.active);
    let enabled = settings.enabled;
    let flag = |is_set, bit| if is_set { bit } else { 0 };
    let enforcement = flag(settings.enforces_inbound, ENFORCE_INBOUND)
        | flag(settings.enforces_outbound, ENFORCE_OUTBOUND);

    data[WIDTH_ENABLED] = enabled.widths;
    data[WIDTH_SUPPORTED] = supported.widths;
    data[WIDTH_ACTIVE] = active.width().unwrap_or(0);
    data[SPEED_SUPPORTED_AND_STATE] = pair(supported.speeds(Family::BASIC), port.state as u8);
    data[PHYSICAL_AND_DOWN_DEFAULT] = pair(port.physical_state() as u8, settings.down_default);
    data[SPEED_ACTIVE_AND_ENABLED] =
        pair(active.active(Family::BASIC), enabled.speeds(Family::BASIC));
    data[MTU_AND_SM_SL] = pair(settings.mtu, 0);
    data[VL_CAP_AND_INIT_TYPE] = pair(DATA_VLS, 0);
    data[VL_HIGH_LIMIT] = settings.vl_high_limit;
    put(data, ARBITRATION_CAPS, &[ARBITRATION_ENTRIES; 2]);
    data[INIT_REPLY_AND_MTU_CAP] = MAX_MTU;
    data[STALL_AND_LIFETIME] = settings.stall_and_lifetime;
    data[VLS_AND_ENFORCEMENT] = pair(settings.vls, enforcement);
    data[ERROR_THRESHOLDS] = settings.error_thresholds;
    data[EXTENDED_ACTIVE_AND_SUPPORTED] = pair(
        active.active(Family::EXTENDED),
        supported.speeds(Family::EXTENDED),
    );
    data[EXTENDED_ENABLED] = enabled.speeds(Family::EXTENDED);
    data[EXTENDED_2_ACTIVE_SUPPORTED_ENABLED] = (active.active(Family::EXTENDED_2) << 5)
        | (supported.speeds(Family::EXTENDED_2) << 3)
        | enabled.speeds(Family::EXTENDED_2);
}

fn write_end(end: &EndPort, access: Access, data: &mut SmpData) {
    let settings = &end.settings;
    if access == Access::Full {
        put(data, M_KEY, &end.key.value.to_be_bytes());
    }
    put(data, GID_PREFIX, &settings.gid_prefix.to_be_bytes());
    put(data, LID, &settings.lid.to_be_bytes());
    put(data, SM_LID, &settings.sm_lid.to_be_bytes());
    put(data, CAPABILITY_MASK, &end.capabilities.to_be_bytes());
    put(data, LEASE_PERIOD, &end.key.lease_seconds.to_be_bytes());
    put(data, M_KEY_VIOLATIONS, &end.key.violations.to_be_bytes());
    put(data, P_KEY_VIOLATIONS, &settings.bad_pkeys.to_be_bytes());
    put(data, Q_KEY_VIOLATIONS, &settings.bad_qkeys.to_be_bytes());
    put(data, CAPABILITY_MASK_2, &end.capabilities_2.to_be_bytes());
    data[PROTECTION_AND_LMC] = (end.key.protection << 6) | settings.lmc;
    data[MTU_AND_SM_SL] |= settings.sm_sl;
    data[GUID_CAP] = 1;
    data[REREGISTER_AND_TIMEOUT] = settings.subnet_timeout;
    data[RESPONSE_TIME] = ABOUT_A_SECOND;
}

/// Returns the settings that a Set asks for, if the port can do all that it asks.
fn link_settings(port: &Port, asked: &SmpData) -> Option<Settings> {
    let old = &port.settings;
    let (vls, enforcement) = nibbles(asked[VLS_AND_ENFORCEMENT]);
    let enforces = |way| !port.is_end_port() && enforcement & way != 0;
    Some(Settings {
        enabled: enabled_rates(port, asked)?,
        mtu: Some(asked[MTU_AND_SM_SL] >> 4).filter(|mtu| (1..=MAX_MTU).contains(mtu))?,
        vls: match vls {
            NO_CHANGE => old.vls,
            1..=DATA_VLS => vls,
            _ => return None,
        },
        enforces_inbound: enforces(ENFORCE_INBOUND),
        enforces_outbound: enforces(ENFORCE_OUTBOUND),
        down_default: match nibbles(asked[PHYSICAL_AND_DOWN_DEFAULT]).1 {
            NO_CHANGE => old.down_default,
            state @ (SLEEP | POLLING) => state,
            _ => return None,
        },
        vl_high_limit: asked[VL_HIGH_LIMIT],
        stall_and_lifetime: asked[STALL_AND_LIFETIME],
        error_thresholds: asked[ERROR_THRESHOLDS],
    })
}

/// Returns the widths and speeds that the link may choose from when it is next reset.
fn enabled_rates(port: &Port, asked: &SmpData) -> Option<Rates> {
    let (mut rates, supported) = (port.settings.enabled, port.supported);
    let some_of = |asked: u8, supported: u8| Some(asked & supported).filter(|both| *both != 0);
    if asked[WIDTH_ENABLED] != NO_CHANGE {
        rates.widths = some_of(asked[WIDTH_ENABLED], supported.widths)?;
    }
    let basic = nibbles(asked[SPEED_ACTIVE_AND_ENABLED]).1;
    if basic != NO_CHANGE {
        rates.set_speeds(
            Family::BASIC,
            some_of(basic, supported.speeds(Family::BASIC))?,
        );
    }
    for (family, field) in [
        (Family::EXTENDED, asked[EXTENDED_ENABLED] & 0x1f),
        (
            Family::EXTENDED_2,
            asked[EXTENDED_2_ACTIVE_SUPPORTED_ENABLED] & 0x07,
        ),
    ] {
        match field {
            NO_CHANGE => {}
            NO_EXTENDED_SPEED => rates.set_speeds(family, 0),
            _ => rates.set_speeds(family, field & supported.speeds(family)),
        }
    }
    Some(rates)
}

fn transition(port: &Port, asked: &SmpData) -> Option<Transition> {
    use PortState::{Active, Armed, Init};

    let logical = nibbles(asked[SPEED_SUPPORTED_AND_STATE]).1;
    let physical = nibbles(asked[PHYSICAL_AND_DOWN_DEFAULT]).0;
    let reset = |is_disabled| Transition::Reset { is_disabled };
    Some(match (logical, physical, port.state) {
        (NO_CHANGE, NO_CHANGE, state) => Transition::To(state),
        // Asking for the present state succeeds, because the Set may be a retransmission.
        (ARMED, NO_CHANGE, Init | Armed) => Transition::To(Armed),
        (ACTIVE, NO_CHANGE, Armed | Active) => Transition::To(Active),
        (DOWN, NO_CHANGE, _) => reset(port.is_disabled),
        (NO_CHANGE | DOWN, SLEEP | POLLING, _) => reset(false),
        (NO_CHANGE | DOWN, DISABLED, _) if port.id.port != 0 => reset(true),
        _ => return None,
    })
}

fn end_settings(old: &EndSettings, asked: &SmpData) -> Option<EndSettings> {
    let new = EndSettings {
        gid_prefix: u64::from_be_bytes(get(asked, GID_PREFIX)),
        lid: u16::from_be_bytes(get(asked, LID)),
        lmc: asked[PROTECTION_AND_LMC] & 0x07,
        sm_lid: u16::from_be_bytes(get(asked, SM_LID)),
        sm_sl: nibbles(asked[MTU_AND_SM_SL]).1,
        subnet_timeout: asked[REREGISTER_AND_TIMEOUT] & 0x1f,
        bad_pkeys: violations(old.bad_pkeys, asked, P_KEY_VIOLATIONS),
        bad_qkeys: violations(old.bad_qkeys, asked, Q_KEY_VIOLATIONS),
    };
    (new.lid.max(new.sm_lid) < UNICAST_LIDS).then_some(new)
}

fn set_key(key: &mut MKey, asked: &SmpData) {
    key.value = u64::from_be_bytes(get(asked, M_KEY));
    key.protection = asked[PROTECTION_AND_LMC] >> 6;
    key.lease_seconds = u16::from_be_bytes(get(asked, LEASE_PERIOD));
    key.violations = violations(key.violations, asked, M_KEY_VIOLATIONS);
}

/// A Set can only clear a count of violations.
fn violations(count: u16, asked: &SmpData, offset: usize) -> u16 {
    match get(asked, offset) {
        [0, 0] => 0,
        _ => count,
    }
}

fn pair(high: u8, low: u8) -> u8 {
    (high << 4) | low
}

fn nibbles(byte: u8) -> (u8, u8) {
    (byte >> 4, byte & 0x0f)
}

// SPDX-License-Identifier: GPL-2.0

//! A port's performance counters, and their places in the two attributes that report them.

use core::fmt;

use rrdma_mgmt::pma::Snapshot;

/// The counters that the subnet itself advances. Each is its index in [`BASIC`], or follows on.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    LinkDowned = 2,
    RcvErrors = 3,
    RcvSwitchRelayErrors = 5,
    XmitDiscards = 6,
    XmitConstraintErrors = 7,
    RcvConstraintErrors = 8,
    XmitData = 12,
    RcvData = 13,
    XmitPkts = 14,
    RcvPkts = 15,
    UnicastXmitPkts = 17,
    UnicastRcvPkts = 18,
    MulticastXmitPkts = 19,
    MulticastRcvPkts = 20,
}

const COUNTERS: usize = 21;

/// The unit of the data counters, in bytes.
pub(crate) const WORD: u64 = 4;

/// A counter's place in an attribute.
pub(crate) struct Field {
    /// As perfquery prints it.
    name: &'static str,
    pub(crate) counter: usize,
    /// The bit after its last.
    end: usize,
    pub(crate) max: u64,
}

// Only constants call this, so an overflow fails the build.
#[expect(clippy::arithmetic_side_effects)]
const fn field(name: &'static str, counter: usize, first_bit: usize, bits: usize) -> Field {
    Field {
        name,
        counter,
        end: first_bit + bits,
        max: u64::MAX >> (64 - bits),
    }
}

/// PortCounters (IBTA 16.1.3.5), in the order of the bits of CounterSelect and CounterSelect2.
pub(crate) static BASIC: [Field; 17] = [
    field("SymbolErrorCounter", 0, 32, 16),
    field("LinkErrorRecoveryCounter", 1, 48, 8),
    field("LinkDownedCounter", 2, 56, 8),
    field("PortRcvErrors", 3, 64, 16),
    field("PortRcvRemotePhysicalErrors", 4, 80, 16),
    field("PortRcvSwitchRelayErrors", 5, 96, 16),
    field("PortXmitDiscards", 6, 112, 16),
    field("PortXmitConstraintErrors", 7, 128, 8),
    field("PortRcvConstraintErrors", 8, 136, 8),
    field("LocalLinkIntegrityErrors", 9, 152, 4),
    field("ExcessiveBufferOverrunErrors", 10, 156, 4),
    field("VL15Dropped", 11, 176, 16),
    field("PortXmitData", 12, 192, 32),
    field("PortRcvData", 13, 224, 32),
    field("PortXmitPkts", 14, 256, 32),
    field("PortRcvPkts", 15, 288, 32),
    field("PortXmitWait", 16, 320, 32),
];

/// PortCountersExtended (IBTA 16.1.4.11), in the order of the bits of CounterSelect.
pub(crate) static EXTENDED: [Field; 8] = [
    field("PortXmitData", 12, 64, 64),
    field("PortRcvData", 13, 128, 64),
    field("PortXmitPkts", 14, 192, 64),
    field("PortRcvPkts", 15, 256, 64),
    field("PortUnicastXmitPkts", 17, 320, 64),
    field("PortUnicastRcvPkts", 18, 384, 64),
    field("PortMulticastXmitPkts", 19, 448, 64),
    field("PortMulticastRcvPkts", 20, 512, 64),
];

impl Field {
    /// Returns the widest field with this name, in any letter case.
    pub(crate) fn named(name: &[u8]) -> Option<&'static Self> {
        let mut fields = EXTENDED.iter().chain(&BASIC);
        fields.find(|field| field.name.as_bytes().eq_ignore_ascii_case(name))
    }

    /// Writes into zeros. A counter that overflows its field sticks at all ones (IBTA 16.1.3.5).
    pub(crate) fn write(&self, data: &mut [u8], value: u64) {
        let aligned = value.min(self.max) << (self.end.wrapping_neg() % 8);
        let bytes = data.iter_mut().take(self.end.div_ceil(8)).rev();
        for (byte, bits) in bytes.zip(aligned.to_le_bytes()) {
            *byte |= bits;
        }
    }
}

/// A port's totals. A manager's reset does not lower them, but moves a baseline.
#[derive(Default)]
pub(crate) struct Counters([u64; COUNTERS]);

impl Counters {
    #[inline]
    pub(crate) fn add(&mut self, counter: Counter, amount: u64) {
        if let Some(total) = self.0.get_mut(counter as usize) {
            *total = total.saturating_add(amount);
        }
    }

    pub(crate) fn get(&self, counter: usize) -> u64 {
        self.0.get(counter).copied().unwrap_or(0)
    }

    pub(crate) fn set(&mut self, counter: usize, value: u64) {
        if let Some(total) = self.0.get_mut(counter) {
            *total = value;
        }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let total = |counter: Counter| self.get(counter as usize);
        Snapshot {
            sent_packets: total(Counter::XmitPkts),
            sent_bytes: total(Counter::XmitData).saturating_mul(WORD),
            received_packets: total(Counter::RcvPkts),
            received_bytes: total(Counter::RcvData).saturating_mul(WORD),
            send_discards: total(Counter::XmitDiscards),
            receive_errors: total(Counter::RcvErrors),
            link_downs: total(Counter::LinkDowned),
        }
    }
}

/// Why a counter was not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterError {
    /// There is no such port.
    NoPort,
    /// No counter has that name.
    UnknownName,
    /// The counter cannot hold that value.
    TooLarge {
        /// The most that it holds.
        max: u64,
    },
}

impl fmt::Display for CounterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoPort => f.write_str("there is no such port"),
            Self::UnknownName => f.write_str("no counter has that name; perfquery lists them"),
            Self::TooLarge { max } => write!(f, "the counter holds at most {max}"),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Widths and speeds, and how two ports agree on them.

use crate::plan::Speed;

/// Each number of lanes, from the fewest, with its bit in PortInfo.
const WIDTHS: [(u8, u8); 5] = [(1, 0x01), (2, 0x10), (4, 0x02), (8, 0x04), (12, 0x08)];

/// A width and a speed. The faster lanes compare as greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rate {
    pub(crate) speed: Speed,
    pub(crate) lanes: u8,
}

/// A set of widths and a set of speeds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rates {
    /// As in PortInfo.
    pub(crate) widths: u8,
    /// Bit 0 is SDR, and so on in the order of [`Speed`].
    speeds: u16,
}

/// The speeds that share a field of an attribute, where the slowest is bit 0.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    shift: u32,
    mask: u8,
}

impl Family {
    /// SDR, DDR and QDR.
    pub(crate) const BASIC: Self = Self { shift: 0, mask: 7 };
    pub(crate) const FDR10: Self = Self { shift: 3, mask: 1 };
    /// FDR, EDR, HDR and NDR.
    pub(crate) const EXTENDED: Self = Self { shift: 4, mask: 15 };
    /// XDR.
    pub(crate) const EXTENDED_2: Self = Self { shift: 8, mask: 1 };
}

fn bit(speed: Speed) -> u16 {
    (1 << speed as u16) >> 1
}

impl Rate {
    /// The rate of a node that has no cable.
    pub(crate) const DEFAULT: Self = Self {
        speed: Speed::Sdr,
        lanes: 4,
    };

    /// Returns LinkWidthActive, or `None` if there is no such width.
    pub(crate) fn width(self) -> Option<u8> {
        let found = WIDTHS.iter().find(|(lanes, _)| *lanes == self.lanes);
        found.map(|(_, bit)| *bit)
    }

    /// Returns the field that says which speed of a family is active. A link that is faster than
    /// the whole family shows its fastest, which is all that an older manager can understand.
    pub(crate) fn active(self, family: Family) -> u8 {
        let speeds = self.supported().speeds(family);
        speeds & !(speeds >> 1)
    }

    /// Returns this rate and those below it. 2X and FDR10 are not steps to anything faster.
    pub(crate) fn supported(self) -> Rates {
        let has_width = |lanes| lanes == self.lanes || (lanes < self.lanes && lanes != 2);
        let has_speed =
            |speed| speed == self.speed || (speed < self.speed && speed != Speed::Fdr10);
        let widths = WIDTHS.iter().filter(|(lanes, _)| has_width(*lanes));
        let speeds = Speed::ALL.iter().filter(|speed| has_speed(**speed));
        Rates {
            widths: widths.fold(0, |all, (_, bit)| all | bit),
            speeds: speeds.fold(0, |all, speed| all | bit(*speed)),
        }
    }
}

impl Rates {
    pub(crate) fn speeds(self, family: Family) -> u8 {
        (self.speeds >> family.shift) as u8 & family.mask
    }

    pub(crate) fn set_speeds(&mut self, family: Family, field: u8) {
        self.speeds &= !(u16::from(family.mask) << family.shift);
        self.speeds |= u16::from(field & family.mask) << family.shift;
    }

    /// Returns the best rate that is in both sets.
    pub(crate) fn negotiate(self, other: Self) -> Option<Rate> {
        let (widths, speeds) = (self.widths & other.widths, self.speeds & other.speeds);
        Some(Rate {
            speed: *Speed::ALL
                .iter()
                .rfind(|speed| speeds & bit(**speed) != 0)?,
            lanes: WIDTHS.iter().rfind(|(_, bit)| widths & bit != 0)?.0,
        })
    }
}

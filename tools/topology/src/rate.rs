// SPDX-License-Identifier: GPL-2.0

//! The width and speed of a link: a word such as `4xQDR`, or ibsim's masks.

use crate::cursor::number;
use crate::error::{quote, Checked};
use crate::plan::Speed;

/// The lanes for each bit of PortInfo's LinkWidthEnabled.
const WIDTHS: [u8; 5] = [1, 4, 8, 12, 2];

/// The speed for each bit of LinkSpeedEnabled.
const SPEEDS: [Speed; 3] = [Speed::Sdr, Speed::Ddr, Speed::Qdr];

/// The speed for each bit of LinkSpeedExtEnabled.
const EXTENDED_SPEEDS: [Speed; 4] = [Speed::Fdr, Speed::Edr, Speed::Hdr, Speed::Ndr];

/// Returns the name that `ibnetdiscover` gives a speed.
pub fn speed_name(speed: Speed) -> &'static str {
    match speed {
        Speed::Sdr => "SDR",
        Speed::Ddr => "DDR",
        Speed::Qdr => "QDR",
        Speed::Fdr10 => "FDR10",
        Speed::Fdr => "FDR",
        Speed::Edr => "EDR",
        Speed::Hdr => "HDR",
        Speed::Ndr => "NDR",
        Speed::Xdr => "XDR",
    }
}

/// Which of PortInfo's masks a number is.
#[derive(Clone, Copy)]
pub(crate) enum Mask {
    Width,
    Speed,
    ExtendedSpeed,
}

impl Mask {
    /// Returns the mask that `w=`, `s=` or `e=` sets. As in ibsim, longer names do too.
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            b"w" | b"width" => Some(Self::Width),
            b"s" | b"speed" => Some(Self::Speed),
            b"e" | b"extspeed" => Some(Self::ExtendedSpeed),
            _ => None,
        }
    }
}

/// The best that one end of a cable can do, as far as the file says.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rate {
    width: Option<u8>,
    speed: Option<Speed>,
    /// `Some(None)` if extended speeds are turned off.
    extended: Option<Option<Speed>>,
}

impl Rate {
    /// Reads a word such as `4xQDR`, if it has that shape. `ibnetdiscover` prints question marks for
    /// a part that it does not know, and once printed only the width.
    pub(crate) fn from_word(word: &[u8]) -> Checked<Option<Self>> {
        let upper = word.to_ascii_uppercase();
        let digits = upper.iter().take_while(|it| it.is_ascii_digit()).count();
        let (lanes, name) = match upper.split_at(digits) {
            ([], [b'?', b'?', name @ ..]) => (None, name),
            (digits @ [_, ..], [b'X', name @ ..]) => (number(digits, 10), name),
            _ => return Ok(None),
        };
        let is_named = |&speed: &Speed| speed_name(speed).as_bytes() == name;
        let speed = Speed::ALL.into_iter().find(is_named);
        let width = WIDTHS.into_iter().find(|&it| Some(it.into()) == lanes);
        if speed.is_none() && name.ends_with(b"DR") {
            let names = Speed::ALL.map(speed_name).join(", ");
            return Err(format!("the speed in {} is none of {names}", quote(word)));
        }
        if speed.is_some() && width.is_none() && lanes.is_some() {
            let word = quote(word);
            return Err(format!("the width in {word} is none of 1, 2, 4, 8, 12"));
        }
        let is_rate = speed.is_some() || name.iter().all(|&byte| byte == b'?');
        Ok(is_rate.then_some(Self {
            width,
            speed,
            extended: speed.map(|_| None),
        }))
    }

    pub(crate) fn set(&mut self, mask: Mask, bits: u64) -> Checked<()> {
        match mask {
            Mask::Width => {
                let width = best(&WIDTHS, bits).flatten();
                let legend = "1 (1x), 2 (4x), 4 (8x), 8 (12x) and 16 (2x)";
                self.width = Some(width.ok_or_else(|| not_a_sum("width", bits, legend))?);
            }
            Mask::Speed => {
                let legend = "1 (SDR), 2 (DDR) and 4 (QDR)";
                let speed = best(&SPEEDS, bits).ok_or_else(|| not_a_sum("speed", bits, legend))?;
                // A port with an extended speed may report 0 here. ibsim takes that for QDR.
                self.speed = speed.or(Some(Speed::Qdr));
            }
            Mask::ExtendedSpeed => {
                let speed = best(&EXTENDED_SPEEDS, bits);
                let legend = "1 (FDR), 2 (EDR), 4 (HDR) and 8 (NDR)";
                self.extended =
                    Some(speed.ok_or_else(|| not_a_sum("extended speed", bits, legend))?);
            }
        }
        Ok(())
    }

    /// Takes from `other` what this leaves open.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            width: self.width.or(other.width),
            speed: self.speed.or(other.speed),
            extended: self.extended.or(other.extended),
        }
    }

    /// Returns the width and speed of a cable: the lower of its ends', as in link training. If neither
    /// end says, they are ibsim's 4x and SDR.
    pub(crate) fn train(ends: [Self; 2]) -> (u8, Speed) {
        let widths = ends.iter().filter_map(|end| end.width);
        let speeds = ends
            .iter()
            .filter_map(|end| end.extended.flatten().or(end.speed));
        (
            widths.min().unwrap_or(4),
            speeds.min().unwrap_or(Speed::Sdr),
        )
    }
}

/// Returns the greatest of the values that `bits` selects, unless a bit has no value.
fn best<T: Copy + Ord>(values: &[T], bits: u64) -> Option<Option<T>> {
    let selected = (0..values.len()).filter(|bit| bits & (1 << bit) != 0);
    (bits >> values.len() == 0).then(|| selected.map(|bit| values[bit]).max())
}

fn not_a_sum(what: &str, bits: u64, legend: &str) -> String {
    format!("the {what} is {bits}, but must be a sum of some of {legend}")
}

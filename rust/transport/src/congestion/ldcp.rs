// SPDX-License-Identifier: GPL-2.0

//! LDCP: a window that every ACK moves, up if it echoes no mark and down if it does.

use super::window::{millipackets, Window, PACKET};
use super::{Algorithm, Limit, Signals};

#[derive(Default)]
pub(super) struct Ldcp {
    window: Window,
}

impl Algorithm for Ldcp {
    #[inline]
    fn update(&mut self, signals: &Signals<'_>) -> Limit {
        if signals.marked || !self.window.is_open() {
            self.adjust(signals);
        }
        self.window.limit(signals)
    }
}

impl Ldcp {
    fn adjust(
        &mut self,
        Signals {
            config,
            sample,
            marked,
            ..
        }: &Signals<'_>,
    ) {
        let window = &mut self.window;
        let gamma = millipackets(config.ldcp_gamma);
        match (marked, window.0 >= PACKET) {
            (false, true) => window.grow(millipackets(config.ldcp_alpha), sample.delivered),
            (false, false) => window.grow(gamma, sample.delivered),
            (true, true) => {
                window.trim(sample.in_flight);
                let cut = millipackets(config.ldcp_beta).saturating_mul(sample.delivered.into());
                window.0 = window.0.saturating_sub(cut).max(window.0 / 2);
            }
            (true, false) => window.0 = (window.0 / 2).max(gamma),
        }
    }
}

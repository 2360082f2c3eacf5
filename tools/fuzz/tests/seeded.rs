// SPDX-License-Identifier: GPL-2.0

//! A short run of each fuzzer's scenario, on random scripts. They assert for themselves.

#[allow(dead_code)]
#[path = "../../../rust/mgmt/tests/mad/sim/rng.rs"]
mod rng;

fn play(run: fn(&[u8])) {
    let mut rng = rng::Rng(1);
    for len in 0..1000 {
        run(&rng.bytes(len));
    }
}

#[test]
fn packet() {
    play(rrdma_fuzz::packet::run);
}

#[test]
fn mad() {
    play(rrdma_fuzz::mad::run);
}

#[test]
fn rmpp() {
    play(rrdma_fuzz::rmpp::run);
}

#[test]
fn cm() {
    play(rrdma_fuzz::cm::run);
}

#[test]
fn topology() {
    play(rrdma_fuzz::topology::run);
}

#[test]
fn subnet() {
    play(rrdma_fuzz::subnet::run);
}

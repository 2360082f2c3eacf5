// SPDX-License-Identifier: GPL-2.0

//! MAD headers, directed routes, and the performance agent of a RoCE port.

use rrdma_mgmt::pma::{Pma, Snapshot};
use rrdma_mgmt::route::{incoming, outgoing, Route};
use rrdma_wire::mad::{Class, Header, Method, RmppHeader, MAD_LEN};

use crate::script::Script;

pub fn run(input: &[u8]) {
    let _ = (Header::parse(input), RmppHeader::if_active(input));

    let (mut script, mut pma) = (Script(input), Pma::new(1));
    let mut request = [0; MAD_LEN];
    while let Some(step) = script.step(2) {
        match step {
            0 => {
                let (class, method) = (
                    Class(script.pick(&[1, 4, 0x81])),
                    Method(script.pick(&[1, 2])),
                );
                Header::new(class, 1, method, script.byte().into())
                    .write(&mut request)
                    .unwrap();
            }
            _ => script.damage(&mut request),
        }
        assert_ne!(incoming(&mut { request }, 1), Route::Wire);
        outgoing(&mut { request }, 1);

        let mut answer = [0; MAD_LEN];
        let snapshot = || Snapshot {
            sent_bytes: 1 << script.below(64),
            ..Snapshot::default()
        };
        if pma.process(&request, &mut answer, snapshot) {
            assert_eq!(
                answer[8..18],
                request[8..18],
                "another transaction's answer"
            );
            // What a Get returns is what a Set is most likely to accept.
            request[64..].copy_from_slice(&answer[64..]);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Registration, validation, and which agent gets a request.

use crate::sim::*;

const GET: &[Method] = &[Method::GET];

#[test]
fn bad_claims_are_refused() {
    use RegisterError::*;
    let version = |class_version| MadRegistration {
        class_version,
        ..claim(SA, GET)
    };
    let no_oui = |class| MadRegistration {
        oui: Oui::default(),
        ..claim(class, GET)
    };
    let of = |class| claim(Class(class), GET);
    for (qp, claim, rmpp, error) in [
        (Qp::Gsi, of(0), Rmpp::None, Some(BadClass)),
        (Qp::Gsi, of(0x4f), Rmpp::Kernel, None),
        (Qp::Gsi, of(0x50), Rmpp::None, Some(BadClass)),
        (Qp::Gsi, version(0x82), Rmpp::User, None),
        (Qp::Gsi, version(0x83), Rmpp::None, Some(BadClassVersion)),
        (Qp::Gsi, no_oui(VENDOR), Rmpp::None, Some(MissingOui)),
        (Qp::Gsi, no_oui(Class(9)), Rmpp::None, None),
        (Qp::Gsi, of(4), Rmpp::Kernel, Some(NoRmpp)),
        (Qp::Gsi, of(4), Rmpp::User, Some(NoRmpp)),
        (Qp::Gsi, of(1), Rmpp::None, Some(WrongQp)),
        (Qp::Gsi, of(0x81), Rmpp::None, Some(WrongQp)),
        (Qp::Smi, of(3), Rmpp::None, Some(WrongQp)),
        (Qp::Smi, of(0x81), Rmpp::None, None),
    ] {
        let result = Node::new(qp).engine.register(Some(claim), rmpp, "");
        assert_eq!(result.err(), error, "{qp:?} {claim:?} {rmpp:?}");
    }
    let mut node = Node::new(Qp::Gsi);
    assert_eq!(node.engine.register(None, Rmpp::User, ""), Err(NoRmpp));
    assert!(node.engine.register(None, Rmpp::Kernel, "").is_ok());
}

#[test]
fn a_method_has_one_agent_at_a_time() {
    let (mut node, first) = Node::with(SA, &[Method::GET, Method(0x7f)], Rmpp::None);
    let mut register = |claim| node.engine.register(Some(claim), Rmpp::None, "").err();
    let in_use = Some(RegisterError::MethodInUse);
    assert_eq!(register(claim(SA, &[Method::SET, Method::GET])), in_use);
    assert_eq!(register(claim(SA, &[Method(0x7f)])), in_use);
    assert_eq!(
        register(MadRegistration {
            oui: Oui([1; 3]),
            ..claim(SA, GET)
        }),
        in_use
    );
    assert_eq!(register(claim(SA, &[Method::SET, Method(0x3f)])), None);
    assert_eq!(
        [register(claim(SA, &[])), register(claim(SA, &[]))],
        [None; 2]
    );

    assert_eq!(node.engine.unregister(first), Some("agent"));
    assert_eq!(node.engine.unregister(first), None);
    let second = node.engine.register(Some(claim(SA, GET)), Rmpp::None, "");
    assert_ne!(second.unwrap(), first);
}

#[test]
fn requests_go_by_class_version_method_and_oui() {
    let mut node = Node::new(Qp::Gsi);
    node.engine.register(None, Rmpp::None, "classless").unwrap();
    let base = claim(VENDOR, GET);
    let agents = [
        ("base", base, Method::GET),
        (
            "class",
            MadRegistration {
                class: Class(0x33),
                ..base
            },
            Method::GET,
        ),
        (
            "version",
            MadRegistration {
                class_version: 2,
                ..base
            },
            Method::GET,
        ),
        ("method", claim(VENDOR, &[Method(0x41)]), Method(0x41)),
        (
            "oui",
            MadRegistration {
                oui: Oui([1; 3]),
                ..base
            },
            Method::GET,
        ),
    ];
    for (name, claim, _) in agents {
        node.engine.register(Some(claim), Rmpp::None, name).unwrap();
    }
    for (name, claim, method) in agents {
        let mut request = mad(claim.class, method, 7);
        request[2] = claim.class_version;
        claim.oui.write(&mut request).unwrap();
        node.receive(&request);
        assert_eq!(node.log.delivered.split_off(0), [(name, request.to_vec())]);
    }
}

#[test]
fn an_unclaimed_get_or_set_is_answered() {
    for (qp, class, status) in [(Qp::Gsi, SA, 0x0c), (Qp::Smi, Class(0x81), 0x800c)] {
        let mut node = Node::new(qp);
        for method in [Method::GET, Method::SET] {
            let mut request = mad(class, method, 7);
            request[200] = 0xaa;
            let answer = node.receive_from(PEER, &request).unwrap();
            assert_eq!(header(&answer).method, Method::GET_RESP);
            assert_eq!(header(&answer).status, Status(status));
            assert_eq!(answer[6..], request[6..]);
        }
        node.receive(&mad(class, Method::TRAP, 7));
        assert_eq!(node.counted(), [Counter::Unclaimed; 3]);
    }
}

#[test]
fn of_unclaimed_rmpp_packets_only_a_first_segment_is_answered() {
    let (mut node, get) = (Node::new(Qp::Gsi), mad(SA, Method::GET, 7));
    node.receive(&ack(get, 1, 1));
    node.receive(&segment(get, 2, false, 0));
    let answer = node.receive_from(PEER, &segment(get, 1, false, 0));
    assert_eq!(RmppHeader::if_active(&answer.unwrap()), None);
}

#[test]
fn invalid_mads_are_counted_and_dropped() {
    let (mut node, _) = Node::with(SA, GET, Rmpp::None);
    let good = mad(SA, Method::GET, 7);
    let mut version = good;
    version[0] = 2;
    for (bytes, counter) in [
        (&[][..], Counter::Truncated),
        (&good[..255], Counter::Truncated),
        (&[&good[..], &[0]].concat(), Counter::Oversized),
        (&version, Counter::BadBaseVersion),
        (&mad(Class(1), Method::GET, 7), Counter::WrongQp),
        (&mad(Class(7), Method::GET, 7), Counter::BadMethod),
    ] {
        node.receive(bytes);
        assert_eq!(node.counted(), [counter]);
        assert_eq!(Counter::ALL[counter as usize], counter);
    }
    assert!(node.log.delivered.is_empty());
    assert_eq!(Qp::Smi.validate(&good).err(), Some(Counter::WrongQp));
}

#[test]
fn unregistering_is_silent_and_spares_other_agents() {
    let (mut node, agent) = Node::with(SA, GET, Rmpp::Kernel);
    let other = node.engine.register(None, Rmpp::None, "other").unwrap();
    node.send(agent, &long(SA, Method::SET, 1, &[0; 999]), 100, 3);
    node.send(other, &mad(SA, Method::GET, 1), 0, 0);
    node.receive(&segment(mad(SA, Method::GET, 2), 1, false, 0));
    let posted = node.post();
    node.engine.unregister(agent);
    for mad in posted {
        node.engine.sent(&mut node.log, mad.wr_id, true);
    }
    assert_eq!(node.log.ended, [(1, End::Sent)]);
    assert!(node.flush().is_empty() && node.is_idle());
    let refused = node.send_to(PEER, agent, &mad(SA, Method::GET, 1), 0, 0);
    assert_eq!(refused, Err(SendError::NoAgent));
}

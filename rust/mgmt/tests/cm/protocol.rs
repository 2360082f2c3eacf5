// SPDX-License-Identifier: GPL-2.0

//! One rule of the protocol at a time.

use rrdma_mgmt::cm::{Exchange, Parameters, WrongState};
use rrdma_wire::mad::cm::{Drep, Dreq, Mra, Reason, Rej, Req, SidrRep, SidrStatus, Subject};
use rrdma_wire::{Psn, Qpn};

use crate::sim::{rep, req, Name, Seen::*, Sim, CLIENT, MS, SERVER, TIMEOUT};

/// Sends a REQ, and returns both ends once it has arrived.
fn request(sim: &mut Sim, id: u32, qpn: u32) -> (Name, Name) {
    let (server, client) = (
        (SERVER, sim.nodes[SERVER].len()),
        sim.connect(&req(id, qpn)),
    );
    sim.run(5 * MS);
    (client, server)
}

fn accept(sim: &mut Sim, server: Name, qpn: u32) {
    sim.connection(server, |c, host| c.accept(host, rep(qpn)))
        .unwrap();
    sim.run(5 * MS);
}

fn confirm(sim: &mut Sim, client: Name) {
    sim.connection(client, |c, host| c.confirm(host)).unwrap();
    sim.run(5 * MS);
}

fn establish(sim: &mut Sim, id: u32) -> (Name, Name) {
    let (client, server) = request(sim, id, 10);
    accept(sim, server, 20);
    confirm(sim, client);
    (client, server)
}

fn disconnect(sim: &mut Sim, name: Name) {
    sim.connection(name, |c, host| c.disconnect(host));
    sim.run(5 * MS);
}

#[test]
fn a_whole_life() {
    let mut sim = Sim::new(0);
    let (client, server) = establish(&mut sim, 1);
    let mut parameters = |name| sim.connection(name, |c, _| *c.parameters().unwrap());
    let ours = Parameters {
        remote_qpn: Qpn::new(20),
        send_psn: Psn::new(200),
        receive_psn: Psn::new(100),
        responder_resources: 1,
        initiator_depth: 2,
        ack_timeout: 17,
        retry_count: 6,
        rnr_retry: 7,
    };
    let theirs = Parameters {
        remote_qpn: Qpn::new(10),
        send_psn: ours.receive_psn,
        receive_psn: ours.send_psn,
        responder_resources: 2,
        initiator_depth: 1,
        rnr_retry: 5,
        ..ours
    };
    assert_eq!((parameters(client), parameters(server)), (ours, theirs));

    sim.run(100 * TIMEOUT);
    disconnect(&mut sim, client);
    disconnect(&mut sim, server);
    sim.run((4096 << 17) - 10 * MS);
    assert_eq!(sim.seen(client), [Accepted, Disconnected]);
    sim.run(10 * MS);
    assert_eq!(sim.seen(client), [Accepted, Disconnected, TimeWaitExit]);
    assert_eq!(sim.seen(server), [Established, Disconnected, TimeWaitExit]);
    assert_eq!(sim.log, ["REQ", "REP", "RTU", "DREQ", "DREP"]);
    assert!(sim.all_closed());
}

#[test]
fn nobody_listens() {
    let mut sim = Sim::new(0);
    sim.listening = false;
    let (connection, lookup) = (sim.connect(&req(1, 10)), sim.ask(2));
    sim.run(5 * MS);
    assert_eq!(sim.seen(connection), [Rejected(Reason::INVALID_SERVICE_ID)]);
    assert_eq!(
        sim.seen(lookup),
        [Resolved(SidrStatus::UNSUPPORTED, Qpn::new(0))]
    );
    assert!(sim.all_closed());
}

#[test]
fn silence_ends_after_the_stated_retries() {
    let mut sim = Sim::new(0);
    sim.loss = 100;
    let (connection, lookup) = (sim.connect(&req(1, 10)), sim.ask(2));
    sim.run(16 * TIMEOUT - 1);
    assert_eq!(sim.log, ["REQ", "SIDR_REQ"].repeat(16));
    assert_eq!(sim.seen(connection), []);
    sim.run(1);
    assert_eq!([sim.seen(connection), sim.seen(lookup)], [[Unreachable]; 2]);
    assert!(sim.all_closed());
}

#[test]
fn slow_consumers_are_covered_by_mras() {
    let mut sim = Sim::new(0);
    let (client, server) = request(&mut sim, 1, 10);
    sim.run(50 * TIMEOUT);
    accept(&mut sim, server, 20);
    sim.run(50 * TIMEOUT);
    confirm(&mut sim, client);
    assert_eq!(sim.log, ["REQ", "REQ", "MRA", "REP", "REP", "MRA", "RTU"]);
    assert_eq!(sim.seen(server), [Established]);
}

#[test]
fn endless_mras_do_not_hold_a_request_for_ever() {
    let mut sim = Sim::new(0);
    sim.loss = 100;
    let client = sim.connect(&req(1, 10));
    let mra = Mra {
        local_id: 9,
        remote_id: 1,
        subject: Subject::REQ,
        service_timeout: 31,
    };
    for _ in 0..16 * 66 {
        sim.deliver(CLIENT, &mra.to_mad(0));
        sim.run(TIMEOUT);
    }
    assert_eq!(sim.seen(client), [Unreachable]);
}

#[test]
fn a_peer_cannot_choose_a_flood_or_an_eternity() {
    for (exponent, least, most) in [(0, 250 * MS, 300 * MS), (31, 100_000 * MS, 140_000 * MS)] {
        let mut sim = Sim::new(0);
        sim.loss = 100;
        let req = Req {
            local_response_timeout: exponent,
            ..req(1, 10)
        };
        sim.deliver(SERVER, &req.to_mad(0));
        accept(&mut sim, (SERVER, 0), 20);
        sim.run(least);
        assert_eq!(sim.seen((SERVER, 0)), []);
        sim.run(most - least);
        assert_eq!(sim.seen((SERVER, 0)), [Unreachable]);
    }
}

#[test]
fn a_lost_rej_is_repeated_without_asking_the_consumer_again() {
    let mut sim = Sim::new(0);
    sim.lose = vec!["REJ"];
    let (client, server) = request(&mut sim, 1, 10);
    sim.with(server, |exchange, host| exchange.abandon(host));
    sim.run(3 * TIMEOUT);
    assert_eq!(sim.seen(client), [Rejected(Reason::CONSUMER)]);
    assert_eq!(sim.nodes[SERVER].len(), 1);
    assert!(sim.all_closed());
}

#[test]
fn a_requester_that_leaves_is_known_by_its_own_id() {
    let mut sim = Sim::new(0);
    let (client, server) = request(&mut sim, 1, 10);
    sim.with(client, |exchange, host| exchange.abandon(host));
    sim.run(5 * MS);
    assert_eq!(sim.seen(server), [Rejected(Reason::TIMEOUT)]);
    assert_eq!(
        sim.connection(server, |c, host| c.accept(host, rep(20))),
        Err(WrongState)
    );
}

#[test]
fn a_lost_rtu_is_made_up_for() {
    let cures: [fn(&mut Sim, Name, Name); 3] = [
        |sim, _, _| sim.run(TIMEOUT),
        |sim, _, server| sim.connection(server, |c, host| c.notify(host)).unwrap(),
        |sim, client, _| disconnect(sim, client),
    ];
    for cure in cures {
        let mut sim = Sim::new(0);
        sim.lose = vec!["RTU"];
        let (client, server) = establish(&mut sim, 1);
        assert_eq!(sim.seen(server), []);
        cure(&mut sim, client, server);
        assert_eq!(sim.seen(server)[0], Established);
    }
}

#[test]
fn both_sides_disconnect_at_once() {
    let mut sim = Sim::new(0);
    let (client, server) = establish(&mut sim, 1);
    sim.connection(client, |c, host| c.disconnect(host));
    disconnect(&mut sim, server);
    assert_eq!(
        [sim.seen(client)[1], sim.seen(server)[1]],
        [Disconnected; 2]
    );
}

#[test]
fn a_dreq_is_answered_after_time_wait_too() {
    let mut sim = Sim::new(0);
    sim.lose = vec!["DREP"];
    let (client, server) = establish(&mut sim, 1);
    disconnect(&mut sim, client);
    disconnect(&mut sim, server);
    sim.run(TIMEOUT);
    assert!(sim.nodes[SERVER][0].exchange.is_closed());
    assert_eq!(sim.seen(client), [Accepted, Disconnected]);
}

#[test]
fn disconnecting_from_a_dead_peer_ends() {
    let mut sim = Sim::new(0);
    let (client, _) = establish(&mut sim, 1);
    sim.loss = 100;
    disconnect(&mut sim, client);
    sim.run(17 * TIMEOUT);
    assert_eq!(
        sim.seen(client),
        [Accepted, DisconnectTimedOut, TimeWaitExit]
    );
}

#[test]
fn a_request_from_a_connected_qp_ends_the_old_connection() {
    let mut sim = Sim::new(0);
    let (_, old) = establish(&mut sim, 1);
    sim.nodes[CLIENT].clear();
    let (client, _) = request(&mut sim, 2, 10);
    assert_eq!(sim.seen(client), [Rejected(Reason::STALE)]);
    assert_eq!(sim.seen(old), [Established, Disconnected]);
    let (_, server) = establish(&mut sim, 3);
    assert_eq!(sim.seen(server), [Established]);
}

#[test]
fn a_reply_from_a_connected_qp_ends_the_old_connection() {
    let mut sim = Sim::new(0);
    let (old, _) = establish(&mut sim, 1);
    sim.nodes[SERVER].clear();
    let (client, server) = request(&mut sim, 2, 11);
    accept(&mut sim, server, 20);
    assert_eq!(
        [sim.seen(client), sim.seen(server)],
        [[Rejected(Reason::STALE)]; 2]
    );
    assert_eq!(sim.seen(old), [Accepted, Disconnected]);
}

#[test]
fn time_wait_stops_old_messages_but_not_the_same_qps() {
    let mut sim = Sim::new(0);
    let (client, server) = establish(&mut sim, 1);
    disconnect(&mut sim, client);
    disconnect(&mut sim, server);
    let (client, server) = establish(&mut sim, 2);

    let mut old_rep = rep(20);
    (old_rep.local_id, old_rep.remote_id) = (1000, 1);
    sim.deliver(SERVER, &req(1, 10).to_mad(0));
    sim.deliver(CLIENT, &old_rep.to_mad(0));
    sim.run(TIMEOUT);
    assert_eq!(sim.nodes[SERVER].len(), 2);
    assert_eq!(
        [sim.seen(client), sim.seen(server)],
        [[Accepted], [Established]]
    );
}

#[test]
fn ending_a_connection_takes_both_ids_and_the_qp() {
    let mut sim = Sim::new(0);
    let (_, server) = establish(&mut sim, 1);
    let dreq = |local_id, qpn| Dreq {
        local_id,
        remote_id: 1000,
        remote_qpn: Qpn::new(qpn),
    };
    let rej = Rej {
        local_id: 2,
        remote_id: 1000,
        ..Default::default()
    };
    for mad in [dreq(2, 20).to_mad(0), dreq(1, 21).to_mad(0), rej.to_mad(0)] {
        sim.deliver(SERVER, &mad);
    }
    assert_eq!(sim.seen(server), [Established]);
    sim.deliver(SERVER, &dreq(1, 20).to_mad(0));
    assert_eq!(sim.seen(server), [Established, Disconnected]);
}

#[test]
fn a_drep_that_answers_no_dreq_is_ignored() {
    let mut sim = Sim::new(0);
    let (_, server) = establish(&mut sim, 1);
    let drep = Drep {
        local_id: 1,
        remote_id: 1000,
    };
    sim.deliver(SERVER, &drep.to_mad(0));
    assert_eq!(sim.seen(server), [Established]);
    assert!(sim.connection(server, |c, _| c.is_established()));
}

#[test]
fn a_rej_of_an_established_connection_leads_to_time_wait() {
    let mut sim = Sim::new(0);
    let (_, server) = establish(&mut sim, 1);
    let reason = Reason::CONSUMER;
    let rej = Rej {
        local_id: 1,
        remote_id: 1000,
        reason,
        ..Default::default()
    };
    sim.deliver(SERVER, &rej.to_mad(0));
    assert_eq!(sim.seen(server), [Established, Rejected(reason)]);
    sim.run(TIMEOUT);
    assert_eq!(
        sim.seen(server),
        [Established, Rejected(reason), TimeWaitExit]
    );
}

#[test]
fn a_lookup_is_answered_once_however_often_it_is_asked() {
    let mut sim = Sim::new(0);
    sim.lose = vec!["SIDR_REP"];
    let client = sim.ask(1);
    sim.run(3 * TIMEOUT);
    let rep = SidrRep {
        qpn: Qpn::new(20),
        ..Default::default()
    };
    sim.with((SERVER, 0), |exchange, host| match exchange {
        Exchange::Lookup(lookup) => lookup.answer(host, rep).unwrap(),
        Exchange::Connection(_) => panic!("not a lookup"),
    });
    sim.run(10 * TIMEOUT);
    assert_eq!(sim.seen(client), [Resolved(SidrStatus::OK, Qpn::new(20))]);
    assert_eq!(sim.nodes[SERVER].len(), 1);
    assert!(sim.all_closed());
}

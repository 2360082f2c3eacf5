// SPDX-License-Identifier: GPL-2.0

//! Sends of one MAD, and their responses.

use crate::sim::*;

const PM: Class = Class::PERFORMANCE;

fn client() -> (Node, AgentId) {
    Node::with(PM, &[], Rmpp::None)
}

#[test]
fn only_a_request_gets_the_agents_half_of_the_tid() {
    let (mut node, agent) = client();
    let other = node.engine.register(None, Rmpp::None, "other").unwrap();
    let tid = 0xdead_beef_1234_5678;
    node.send(agent, &mad(PM, Method::GET, tid)[..30], 0, 0);
    node.send(other, &mad(PM, Method::GET, tid), 0, 0);
    node.send(agent, &mad(PM, Method::GET_RESP, tid), 0, 0);
    let posted = node.flush();
    assert_eq!(posted[0].mad, mad(PM, Method::GET, agent.tid(tid)));
    let tids: Vec<_> = posted
        .iter()
        .map(|posted| header(&posted.mad).tid)
        .collect();
    assert!(tids[0] != tids[1] && tids[0] != tid && tids[2] == tid);
    assert!(tids.iter().all(|&sent| sent as u32 == tid as u32));
    assert_eq!(node.ended(), vec![End::Sent; 3]);
}

#[test]
fn cm_messages_keep_their_tid_and_may_share_it() {
    let (mut node, agent) = Node::with(Class::COMMUNICATION, &[], Rmpp::None);
    let message = mad(Class::COMMUNICATION, Method::SEND, 0xdead_beef_1234_5678);
    node.send(agent, &message, 0, 0);
    node.send(agent, &message, 0, 0);
    let posted: Vec<_> = node.flush().iter().map(|posted| posted.mad).collect();
    assert_eq!(posted, [message; 2]);
}

#[test]
fn malformed_messages_are_refused() {
    let (mut node, agent) = Node::with(SA, &[], Rmpp::Kernel);
    let plain = node.engine.register(None, Rmpp::None, "").unwrap();
    let get = mad(SA, Method::GET, 1);
    for (agent, message, error) in [
        (agent, get[..23].to_vec(), SendError::TooShort),
        (agent, get[..55].to_vec(), SendError::TooShort),
        (agent, [&get[..], &[0]].concat(), SendError::TooLong),
        (
            plain,
            long(SA, Method::GET, 1, &[0; 201]),
            SendError::TooLong,
        ),
        (
            agent,
            long(SA, Method::GET, 1, &vec![0; MAX_MESSAGE]),
            SendError::TooLong,
        ),
        (agent, mad(PM, Method::GET, 1).to_vec(), SendError::NoRmpp),
    ] {
        assert_eq!(node.send_to(PEER, agent, &message, 0, 0), Err(error));
    }
    assert!(node.is_idle());
}

#[test]
fn duplicate_tids_are_refused() {
    let (mut node, agent) = client();
    let (get, response) = (
        mad(PM, Method::GET, 1),
        mad(PM, Method::GET_RESP, agent.tid(1)),
    );
    let mut send = |to, mad: Mad| node.send_to(to, agent, &mad, 10, 0).err();
    assert_eq!(send(PEER, get), None);
    assert_eq!(send(STRANGER, get), Some(SendError::DuplicateTid));
    assert_eq!(send(PEER, mad(SA, Method::GET, 1)), None);
    assert_eq!(send(PEER, response), None);
    assert_eq!(send(PEER, response), Some(SendError::DuplicateTid));
    assert_eq!(send(STRANGER, response), None);
    node.flush();
    node.at(10).flush();
    assert!(node.send_to(PEER, agent, &get, 10, 0).is_ok());
}

#[test]
fn a_request_is_retried_and_then_handed_back() {
    let (mut node, agent) = client();
    node.send(agent, &mad(PM, Method::GET, 1), 100, 2);
    let first = node.flush().remove(0);
    assert!(!first.again && first.to == PEER);
    for due in [100, 200] {
        assert_eq!(node.engine.deadline(), Some(ms(due)));
        assert!(node.at(due - 1).flush().is_empty());
        let retry = node.at(due).flush().remove(0);
        assert!(retry.again && retry.mad == first.mad);
    }
    assert!(node.at(300).flush().is_empty() && node.is_idle());
    assert_eq!(node.ended(), [End::TimedOut(header(&first.mad))]);
    assert_eq!(
        node.counted(),
        [Counter::Retry, Counter::Retry, Counter::Timeout]
    );
}

#[test]
fn a_response_must_match_tid_class_and_peer_and_counts_once() {
    let (mut node, agent) = client();
    node.send(agent, &mad(PM, Method::GET, 1), 100, 2);
    let mut busy = mad(PM, Method::GET_RESP, agent.tid(1));
    busy[5] = 1;
    node.receive(&busy);
    node.flush();
    node.receive(&mad(PM, Method::GET_RESP, agent.tid(2)));
    node.receive(&mad(PM, Method::GET_RESP, 1));
    node.receive(&mad(SA, Method::GET_RESP, agent.tid(1)));
    node.receive_from(STRANGER, &busy);
    assert_eq!(node.counted(), [Counter::UnmatchedResponse; 5]);

    node.receive(&busy);
    node.receive(&busy);
    assert_eq!(node.ended(), [End::Answered(busy.to_vec())]);
    assert_eq!(node.counted(), [Counter::UnmatchedResponse]);
    assert!(node.log.delivered.is_empty() && node.is_idle());
}

#[test]
fn a_directed_response_may_come_from_any_lid() {
    let class = Class::SUBNET_DIRECTED;
    let (mut node, agent) = Node::with(class, &[], Rmpp::None);
    node.send(agent, &mad(class, Method::GET, 1), 100, 0);
    node.flush();
    let response = mad(class, Method::GET_RESP, agent.tid(1));
    node.receive_from(STRANGER, &response);
    assert_eq!(node.ended(), [End::Answered(response.to_vec())]);
}

#[test]
fn a_repress_answers_a_trap_even_before_its_completion() {
    let (mut node, agent) = client();
    node.send(agent, &mad(PM, Method::TRAP, 1), 100, 0);
    let wr_id = node.post()[0].wr_id;
    let repress = mad(PM, Method::TRAP_REPRESS, agent.tid(1));
    node.receive(&repress);
    node.engine.sent(&mut node.log, wr_id, false);
    assert_eq!(node.ended(), [End::Answered(repress.to_vec())]);
}

#[test]
fn the_ticket_of_a_cancelled_send_is_harmless() {
    let (mut node, agent) = client();
    let id = node.send(agent, &mad(PM, Method::GET, 1), 0, 0);
    let stale = node.post()[0].wr_id;
    assert!(node.engine.cancel(&mut node.log, id));
    node.send(agent, &mad(PM, Method::GET, 1), 0, 0);
    let fresh = node.post()[0].wr_id;
    assert!(!node.engine.cancel(&mut node.log, id));
    node.engine.sent(&mut node.log, stale, false);
    assert_eq!(node.ended(), [End::Cancelled]);
    node.engine.sent(&mut node.log, fresh, true);
    assert_eq!(node.log.ended, [(1, End::Sent)]);
}

#[test]
fn a_failure_ends_a_send_without_retries() {
    let (mut node, agent) = client();
    node.send(agent, &mad(PM, Method::GET, 1), 100, 5);
    let wr_id = node.post()[0].wr_id;
    node.engine.sent(&mut node.log, wr_id, false);
    node.log.broken = true;
    node.send(agent, &mad(PM, Method::GET, 2), 100, 5);
    node.send(agent, &mad(PM, Method::GET, 3), 100, 5);
    node.post();
    assert_eq!(node.ended(), vec![End::Failed; 3]);
    assert_eq!(node.counted(), [Counter::SendFailed; 3]);
}

#[test]
fn a_busy_host_keeps_the_order_and_costs_no_retries() {
    let (mut node, agent) = client();
    for tid in 0..3 {
        node.send(agent, &mad(PM, Method::GET, tid), 100, 0);
    }
    node.log.room = Some(0);
    assert!(node.engine.poll(&mut node.log, node.now));
    assert_eq!(node.engine.deadline(), None);
    for tid in 0..3 {
        node.log.room = Some(1);
        assert_eq!(header(&node.at(5000).flush()[0].mad).tid, agent.tid(tid));
    }
    assert!(!node.engine.poll(&mut node.log, node.now));
    assert_eq!(node.engine.deadline(), Some(ms(5100)));
}

// SPDX-License-Identifier: GPL-2.0

//! MADs of each class, with what the command must make of them and what tshark does.

use crate::record::{Record, RMPP};

pub struct Vector {
    pub record: Record,
    /// The end of the readable line, without the TID.
    pub line: &'static str,
    /// Pairs of a pointer into the JSON and the field of tshark's that must agree with it.
    pub same: &'static str,
}

const NODE_INFO: &str =
    "01 01 01 02 1111111111111111 0002c90300a1b2c0 0002c90300a1b2c1 0080 1003 000000a1 01 0002c9";
const PATH: &str = "0000000000000000 fe800000000000000002c90300000002
    fe800000000000000002c90300000001 0009 0004 00000000 00 81 8001 0005 84 87 92";
const REQ: &str = "11223344 00000000 0000000001061c06 0002c90300a1b2c0 00000000 00000000
    000123 10 000000 08 000000 a3 abcdef a7 ffff 37 f0";
const IDS: &str = "55667788 11223344";

fn vector(record: Record, line: &'static str, same: &'static str) -> Vector {
    Vector { record, line, same }
}

pub fn all() -> Vec<Vector> {
    [smp(), sa(), cm(), others()]
        .into_iter()
        .flatten()
        .collect()
}

pub fn records() -> Vec<Record> {
    all().into_iter().map(|vector| vector.record).collect()
}

fn smp() -> Vec<Vector> {
    let answer = |attr_id| Record::new(0x01, 0x81, attr_id);
    let directed = |method, attr_id| Record::new(0x81, method, attr_id).hex(128, "00 01 07 09");
    vec![
        vector(
            directed(0x01, 0x15)
                .hex(6, "01 02")
                .hex(20, "00000001")
                .hex(32, "0005 ffff"),
            "SMP-DR Get(PortInfo) mod 0x1 path 0,1,7 hop_pointer 1 hop_count 2 dr_slid 5",
            "fields/hop_pointer=smpdirected.hoppointer fields/hop_count=smpdirected.hopcount
             fields/dr_slid=smpdirected.drslid",
        ),
        vector(
            directed(0x81, 0x11)
                .hex(4, "8000 00 01")
                .hex(32, "ffff ffff")
                .hex(64, NODE_INFO)
                .hex(192, "00 03"),
            "SMP-DR GetResp(NodeInfo) status ok path 0,1 return_path 0,3 hop_pointer 0 \
             hop_count 1 node_type CA ports 2 node_guid 0x0002c90300a1b2c0 \
             port_guid 0x0002c90300a1b2c1 port 1 vendor_id 0x0002c9 device_id 0x1003",
            "fields/node_type=nodeinfo.nodetype fields/ports=nodeinfo.numports
             fields/node_guid=nodeinfo.nodeguid fields/port_guid=nodeinfo.portguid
             fields/port=nodeinfo.localportnum fields/vendor_id=nodeinfo.vendorid
             fields/device_id=nodeinfo.deviceid",
        ),
        vector(
            answer(0x10).bytes(64, b"host ibloop0"),
            "SMP GetResp(NodeDescription) status ok description \"host ibloop0\"",
            "fields/description=nodedescription.nodestring",
        ),
        vector(
            answer(0x15).hex(
                72,
                "fe80000000000000 0007 0003 0251486a 00000000 01030302 74 52 c2 47 51",
            ),
            "SMP GetResp(PortInfo) status ok port 1 lid 7 lmc 2 sm_lid 3 state Active \
             physical_state LinkUp mtu 4096 capability_mask 0x0251486a \
             gid_prefix 0xfe80000000000000",
            "fields/port=portinfo.localportnum fields/lid=portinfo.lid fields/lmc=portinfo.lmc
             fields/sm_lid=portinfo.mastersmlid fields/state=portinfo.portstate
             fields/physical_state=portinfo.portphysicalstate fields/gid_prefix=portinfo.guid
             fields/capability_mask=portinfo.capabilitymask",
        ),
        vector(
            answer(0x20).hex(64, "0002c90300a1b2c1 0000000000000001 00000400 e3"),
            "SMP GetResp(SMInfo) status ok guid 0x0002c90300a1b2c1 activity 1024 priority 14 \
             sm_state master",
            "fields/guid=sminfo.guid fields/activity=sminfo.actcount
             fields/priority=sminfo.priority fields/sm_state=sminfo.smstate",
        ),
        vector(
            Record::new(0x01, 0x02, 0x16).hex(64, "ffff 0000 8100"),
            "SMP Set(P_KeyTable) pkeys 0xffff,0x0000,0x8100",
            "",
        ),
        vector(
            Record::new(0x01, 0x05, 0x02).hex(64, "84 000001 0090 0007"),
            "SMP Trap(Notice) trap 144 issuer_lid 7",
            "fields/trap=notice.trapnumberdeviceid fields/issuer_lid=notice.issuerlid",
        ),
        vector(
            answer(0x11).hex(4, "000c").hex(64, NODE_INFO),
            "SMP GetResp(NodeInfo) status unsupported-attribute",
            "mad_status=mad.status",
        ),
    ]
}

fn sa() -> Vec<Vector> {
    let rmpp =
        |method, attr_id, header| Record::new(3, method, attr_id).flags(RMPP).hex(24, header);
    let node = |record: Record, at| {
        let record = record.hex(at, "0007 0000").hex(at + 4, NODE_INFO);
        record.bytes(at + 44, b"node")
    };
    vec![
        vector(
            Record::new(3, 0x12, 0x35)
                .hex(48, "0000000000000030")
                .hex(56, PATH),
            "SA GetTable(PathRecord) component_mask 0x0000000000000030 query { slid 4 dlid 9 }",
            "fields/component_mask=sa.componentmask fields/query/slid=pathrecord.slid",
        ),
        vector(
            Record::new(3, 0x81, 0x35).hex(56, PATH),
            "SA GetResp(PathRecord) status ok component_mask 0x0000000000000000 records { \
             sgid fe80::2:c903:0:1 dgid fe80::2:c903:0:2 slid 4 dlid 9 pkey 0x8001 sl 5 mtu 2048 \
             rate 7 }",
            "fields/records/0/sgid=pathrecord.sgid fields/records/0/dgid=pathrecord.dgid
             fields/records/0/dlid=pathrecord.dlid fields/records/0/pkey=pathrecord.p_key
             fields/records/0/sl=pathrecord.sl fields/records/0/rate=pathrecord.rate",
        ),
        vector(
            Record::new(3, 0x02, 0x38)
                .hex(48, "000000000001008b ff12401bffff000000000000ffffffff")
                .hex(
                    72,
                    "fe800000000000000002c90300000001 00000b1b c001 0000 8001 0000 00000000 21",
                ),
            "SA Set(MCMemberRecord) component_mask 0x000000000001008b query { \
             mgid ff12:401b:ffff::ffff:ffff port_gid fe80::2:c903:0:1 mlid 0xc001 pkey 0x8001 \
             join_state 0x1 }",
            "fields/query/mgid=mcmemberrecord.mgid fields/query/port_gid=mcmemberrecord.portgid
             fields/query/mlid=mcmemberrecord.mlid fields/query/pkey=mcmemberrecord.p_key
             fields/query/join_state=mcmemberrecord.joinstate",
        ),
        vector(
            node(
                rmpp(0x92, 0x11, "01 01 fb 00 00000001 00000178").hex(44, "000e"),
                56,
            ),
            "SA GetTableResp(NodeRecord) status ok rmpp { type DATA flags first segment 1 \
             length 376 status ok } component_mask 0x0000000000000000 records { lid 7 \
             node_type CA node_guid 0x0002c90300a1b2c0 port_guid 0x0002c90300a1b2c1 port 1 \
             description node }",
            "rmpp_header/type=rmpp.rmpptype rmpp_header/segment=rmpp.segmentnumber
             rmpp_header/length=rmpp.payloadlength fields/records/0/lid=sa.lid
             fields/records/0/node_guid=nodeinfo.nodeguid
             fields/records/0/description=nodedescription.nodestring",
        ),
        // Records are 112 bytes apart, so the third starts 24 bytes into the second segment.
        vector(
            node(
                rmpp(0x92, 0x11, "01 01 fd 00 00000002 0000009c").hex(44, "000e"),
                80,
            ),
            "SA GetTableResp(NodeRecord) status ok rmpp { type DATA flags last segment 2 \
             length 156 status ok } component_mask 0x0000000000000000 records { lid 7 \
             node_type CA node_guid 0x0002c90300a1b2c0 port_guid 0x0002c90300a1b2c1 port 1 \
             description node }",
            "rmpp_header/segment=rmpp.segmentnumber",
        ),
        vector(
            rmpp(0x92, 0x35, "01 01 ff 00 00000001 00000014"),
            "SA GetTableResp(PathRecord) status ok rmpp { type DATA flags first,last segment 1 \
             length 20 status ok } component_mask 0x0000000000000000 records -",
            "",
        ),
        vector(
            rmpp(0x12, 0x11, "01 02 f9 00 00000001 00000041"),
            "SA GetTable(NodeRecord) rmpp { type ACK flags - segment 1 window 65 status ok }",
            "rmpp_header/type=rmpp.rmpptype rmpp_header/window=rmpp.newwindowlast",
        ),
        vector(
            rmpp(0x12, 0x11, "01 04 f9 7e"),
            "SA GetTable(NodeRecord) rmpp { type ABORT flags - status too-many-retries }",
            "rmpp_header/status=rmpp.rmppstatus",
        ),
        vector(
            Record::new(3, 0x81, 0x35).hex(4, "0300"),
            "SA GetResp(PathRecord) status no-records component_mask 0x0000000000000000",
            "mad_status=mad.status",
        ),
    ]
}

fn cm() -> Vec<Vector> {
    let send = |attr_id| Record::new(7, 3, attr_id).roce("::ffff:192.0.2.1", "::ffff:192.0.2.2");
    vec![
        vector(
            send(0x10)
                .hex(24, REQ)
                .hex(164, "00 40 c350")
                .hex(180, "c0000201")
                .hex(196, "c0000202"),
            "CM Send(REQ) local_comm_id 0x11223344 service_id 0x0000000001061c06 transport UC \
             qpn 291 psn 0xabcdef mtu 1024 responder_resources 16 initiator_depth 8 \
             port_space tcp source 192.0.2.1:50000 destination 192.0.2.2:7174",
            "fields/local_comm_id=cm.req fields/qpn=cm.req.localqpn fields/psn=cm.req.startpsn
             fields/transport=cm.req.transpsvctype fields/initiator_depth=cm.req.initdepth
             fields/responder_resources=cm.req.responderres
             fields/port_space=cm.req.serviceid.protocol",
        ),
        vector(
            send(0x11).hex(24, IDS).hex(32, "40 c0"),
            "CM Send(MRA) local_comm_id 0x55667788 remote_comm_id 0x11223344 message REP \
             service_timeout 24",
            "",
        ),
        vector(
            send(0x12).hex(24, IDS).hex(32, "80 00 001c"),
            "CM Send(REJ) local_comm_id 0x55667788 remote_comm_id 0x11223344 message other \
             reason consumer meaning \"the program rejected it, or destroyed its ID\"",
            "fields/local_comm_id=cm.rej.localcommid fields/message=cm.rej.msgrej
             fields/reason=cm.rej.reason",
        ),
        vector(
            send(0x12).hex(32, "80 10 0004 0002c90300a1b2c0"),
            "reason timeout meaning \"the sender has stopped waiting\" node_guid 0x0002c90300a1b2c0",
            "fields/reason=cm.rej.reason",
        ),
        vector(
            send(0x12).hex(32, "00 20 0012 20010db8000000000000000000000001"),
            "message REQ reason invalid-alternate-gid acceptable_gid 2001:db8::1",
            "",
        ),
        vector(
            send(0x12).hex(32, "00 04 000d 0007"),
            "reason invalid-lid acceptable_lid 7",
            "",
        ),
        vector(
            send(0x12).hex(32, "00 04 000c 1200 ff").bytes(108, b"no \"room\""),
            "port\" info 1200 private_data 6e6f2022726f6f6d22 private_text \"no \\\"room\\\"\"",
            "",
        ),
        vector(
            send(0x11).bytes(34, b"\x1b[2J\0!"),
            "service_timeout 0 private_data 1b5b324a0021",
            "",
        ),
        // Another service's request has no IP header.
        vector(
            send(0x17).hex(32, "1000000000000001").bytes(40, b"hello"),
            "pkey 0x0000 private_data 68656c6c6f private_text hello",
            "",
        ),
        vector(send(0x18).hex(120, "00 41"), "qkey 0x00000000 private_data 0041", ""),
        vector(
            send(0x19).hex(24, IDS).hex(40, "ff"),
            "CM Send(LAP) local_comm_id 0x55667788 remote_comm_id 0x11223344",
            "",
        ),
        vector(
            send(0x13)
                .hex(24, IDS)
                .hex(36, "000456 00 00000000 123456 00 04 02"),
            "CM Send(REP) local_comm_id 0x55667788 remote_comm_id 0x11223344 qpn 1110 \
             psn 0x123456 responder_resources 4 initiator_depth 2",
            "fields/remote_comm_id=cm.rep.remotecommid fields/qpn=cm.rep.localqpn
             fields/psn=cm.rep.startpsn fields/responder_resources=cm.rep.respres
             fields/initiator_depth=cm.rep.initdepth",
        ),
        vector(
            Record::new(7, 3, 0x14)
                .roce("2001:db8::1", "2001:db8::2")
                .hex(24, IDS),
            "CM Send(RTU) local_comm_id 0x55667788 remote_comm_id 0x11223344",
            "fields/remote_comm_id=cm.rtu.remotecommid source_gid=grh.sgid
             destination_gid=grh.dgid",
        ),
        vector(
            send(0x15).hex(24, IDS).hex(32, "000123"),
            "CM Send(DREQ) local_comm_id 0x55667788 remote_comm_id 0x11223344 remote_qpn 291",
            "fields/local_comm_id=cm.dreq.localcommid fields/remote_qpn=cm.req.remoteqpneecn",
        ),
        vector(
            send(0x16).hex(24, IDS),
            "CM Send(DREP) local_comm_id 0x55667788 remote_comm_id 0x11223344",
            "fields/local_comm_id=cm.drsp.localcommid",
        ),
        vector(
            send(0x17).hex(
                24,
                "0000002a ffff 0000 0000000001111c06 00 60 c350
                 20010db8000000000000000000000001 20010db8000000000000000000000002",
            ),
            "CM Send(SIDR_REQ) request_id 0x0000002a service_id 0x0000000001111c06 pkey 0xffff \
             port_space udp source [2001:db8::1]:50000 destination [2001:db8::2]:7174",
            "",
        ),
        vector(
            send(0x18).hex(24, "0000002a 02 000000 000123 00 0000000001111c06 01234567"),
            "CM Send(SIDR_REP) request_id 0x0000002a service_id 0x0000000001111c06 \
             result rejected qpn 291 qkey 0x01234567",
            "",
        ),
    ]
}

fn others() -> Vec<Vector> {
    let extended: Vec<u8> = (1..=8).flat_map(|n: u64| (n << 32).to_be_bytes()).collect();
    vec![
        vector(
            Record::new(4, 0x01, 0x12).hex(64, "00 01"),
            "PMA Get(PortCounters) port 1",
            "fields/port=portcounters.portselect",
        ),
        vector(
            Record::new(4, 0x02, 0x12).hex(64, "00 01 f000"),
            "PMA Set(PortCounters) port 1 counter_select 0xf000",
            "fields/counter_select=portcounters.counterselect",
        ),
        vector(
            Record::new(4, 0x81, 0x12).hex(
                64,
                "00 01 0000 0001 02 03 0004 0005 0006 0007 08 09 00 ab 0000 000c
                 0000000d 0000000e 0000000f 00000010 00000011",
            ),
            "PMA GetResp(PortCounters) status ok port 1 xmit_data 13 rcv_data 14 xmit_packets 15 \
             rcv_packets 16 xmit_wait 17 symbol_errors 1 link_recoveries 2 link_downed 3 \
             rcv_errors 4 rcv_remote_errors 5 rcv_relay_errors 6 xmit_discards 7 \
             xmit_constraint_errors 8 rcv_constraint_errors 9 link_integrity_errors 10 \
             buffer_overruns 11 vl15_dropped 12",
            "fields/xmit_data=portcounters.portxmitdata fields/rcv_packets=portcounters.portrcvpkts
             fields/symbol_errors=portcounters.symbolerrorcounter
             fields/xmit_discards=portcounters.portxmitdiscards
             fields/rcv_constraint_errors=portcounters.portrcvconstrainterrors
             fields/link_integrity_errors=portcounters.locallinkintegrityerrors
             fields/buffer_overruns=portcounters.excessivebufferoverrunerrors
             fields/vl15_dropped=portcounters.vl15dropped",
        ),
        vector(
            Record::new(4, 0x81, 0x1d)
                .hex(64, "00 02")
                .bytes(72, &extended),
            "PMA GetResp(PortCountersExtended) status ok port 2 xmit_data 4294967296 \
             rcv_data 8589934592 xmit_packets 12884901888 rcv_packets 17179869184 \
             unicast_xmit_packets 21474836480 unicast_rcv_packets 25769803776 \
             multicast_xmit_packets 30064771072 multicast_rcv_packets 34359738368",
            "fields/xmit_data=portcounters_ext.portxmitdata
             fields/rcv_packets=portcounters_ext.portrcvpkts
             fields/multicast_rcv_packets=portcounters_ext.portmulticastrcvpkts",
        ),
        vector(
            Record::new(0x32, 0x01, 0).hex(36, "00 001405"),
            "class 0x32 Get(0x0000) oui 0x001405",
            "",
        ),
    ]
}

/* SPDX-License-Identifier: GPL-2.0 */
/* rrdma's tracepoints. rust/abstractions/trace.rs has their Rust side, and says what each means. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rrdma

#if !defined(_RRDMA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _RRDMA_TRACE_H

#include <linux/tracepoint.h>

TRACE_EVENT(rrdma_qp_state,
	TP_PROTO(u32 dev, u32 qpn, u8 state),
	TP_ARGS(dev, qpn, state),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u32, qpn)
		__field(u8, state)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->qpn = qpn;
		__entry->state = state;
	),
	TP_printk("dev=%u qpn=%u state=%s", __entry->dev, __entry->qpn,
		__print_symbolic(__entry->state, { 0, "RESET" }, { 1, "INIT" }, { 2, "RTR" },
		{ 3, "RTS" }, { 4, "SQD" }, { 5, "SQE" }, { 6, "ERR" }))
);

TRACE_EVENT(rrdma_post_send,
	TP_PROTO(u32 dev, u32 qpn, u64 wr_id, u8 opcode, bool signaled),
	TP_ARGS(dev, qpn, wr_id, opcode, signaled),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u32, qpn)
		__field(u64, wr_id)
		__field(u8, opcode)
		__field(bool, signaled)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->qpn = qpn;
		__entry->wr_id = wr_id;
		__entry->opcode = opcode;
		__entry->signaled = signaled;
	),
	TP_printk("dev=%u qpn=%u wr_id=%#llx opcode=%u signaled=%d", __entry->dev, __entry->qpn,
		__entry->wr_id, __entry->opcode, __entry->signaled)
);

TRACE_EVENT(rrdma_post_recv,
	TP_PROTO(u32 dev, u32 qpn, u64 wr_id),
	TP_ARGS(dev, qpn, wr_id),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u32, qpn)
		__field(u64, wr_id)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->qpn = qpn;
		__entry->wr_id = wr_id;
	),
	TP_printk("dev=%u qpn=%u wr_id=%#llx", __entry->dev, __entry->qpn, __entry->wr_id)
);

TRACE_EVENT(rrdma_completion,
	TP_PROTO(u32 dev, u32 qpn, u64 wr_id, u8 opcode, u8 status, u32 vendor_err, u32 len),
	TP_ARGS(dev, qpn, wr_id, opcode, status, vendor_err, len),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u32, qpn)
		__field(u64, wr_id)
		__field(u8, opcode)
		__field(u8, status)
		__field(u32, vendor_err)
		__field(u32, len)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->qpn = qpn;
		__entry->wr_id = wr_id;
		__entry->opcode = opcode;
		__entry->status = status;
		__entry->vendor_err = vendor_err;
		__entry->len = len;
	),
	TP_printk("dev=%u qpn=%u wr_id=%#llx opcode=%u status=%u vendor_err=%u len=%u",
		__entry->dev, __entry->qpn, __entry->wr_id, __entry->opcode, __entry->status,
		__entry->vendor_err, __entry->len)
);

DECLARE_EVENT_CLASS(rrdma_packet,
	TP_PROTO(u32 dev, u32 qpn, u8 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u32, qpn)
		__field(u8, opcode)
		__field(u32, psn)
		__field(u32, len)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->qpn = qpn;
		__entry->opcode = opcode;
		__entry->psn = psn;
		__entry->len = len;
	),
	TP_printk("dev=%u qpn=%u opcode=%#04x psn=%u len=%u", __entry->dev, __entry->qpn,
		__entry->opcode, __entry->psn, __entry->len)
);

DEFINE_EVENT(rrdma_packet, rrdma_packet_out,
	TP_PROTO(u32 dev, u32 qpn, u8 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len)
);

DEFINE_EVENT(rrdma_packet, rrdma_packet_in,
	TP_PROTO(u32 dev, u32 qpn, u8 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len)
);

TRACE_EVENT(rrdma_retransmit,
	TP_PROTO(u32 dev, u32 qpn, u8 how),
	TP_ARGS(dev, qpn, how),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u32, qpn)
		__field(u8, how)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->qpn = qpn;
		__entry->how = how;
	),
	TP_printk("dev=%u qpn=%u how=%s", __entry->dev, __entry->qpn,
		__print_symbolic(__entry->how, { 0, "go-back-n" }, { 1, "selective" },
		{ 2, "probe" }))
);

TRACE_EVENT(rrdma_cm,
	TP_PROTO(u32 dev, bool sent, u16 message, u32 local_id, u32 remote_id),
	TP_ARGS(dev, sent, message, local_id, remote_id),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(bool, sent)
		__field(u16, message)
		__field(u32, local_id)
		__field(u32, remote_id)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->sent = sent;
		__entry->message = message;
		__entry->local_id = local_id;
		__entry->remote_id = remote_id;
	),
	TP_printk("dev=%u sent=%d message=%s local_id=%#x remote_id=%#x", __entry->dev,
		__entry->sent, __print_symbolic(__entry->message, { 16, "REQ" }, { 17, "MRA" },
		{ 18, "REJ" }, { 19, "REP" }, { 20, "RTU" }, { 21, "DREQ" }, { 22, "DREP" },
		{ 23, "SIDR_REQ" }, { 24, "SIDR_REP" }), __entry->local_id, __entry->remote_id)
);

TRACE_EVENT(rrdma_mad,
	TP_PROTO(u32 dev, u8 port, bool sent, u8 mgmt_class, u8 method, u16 attr_id, u16 status,
		u64 tid),
	TP_ARGS(dev, port, sent, mgmt_class, method, attr_id, status, tid),
	TP_STRUCT__entry(
		__field(u32, dev)
		__field(u8, port)
		__field(bool, sent)
		__field(u8, mgmt_class)
		__field(u8, method)
		__field(u16, attr_id)
		__field(u16, status)
		__field(u64, tid)
	),
	TP_fast_assign(
		__entry->dev = dev;
		__entry->port = port;
		__entry->sent = sent;
		__entry->mgmt_class = mgmt_class;
		__entry->method = method;
		__entry->attr_id = attr_id;
		__entry->status = status;
		__entry->tid = tid;
	),
	TP_printk(
		"dev=%u port=%u sent=%d mgmt_class=%#04x method=%#04x attr_id=%#06x status=%#06x tid=%#llx",
		__entry->dev, __entry->port, __entry->sent, __entry->mgmt_class, __entry->method,
		__entry->attr_id, __entry->status, __entry->tid)
);

#endif /* _RRDMA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE rrdma_trace
#include <trace/define_trace.h>

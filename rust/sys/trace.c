// SPDX-License-Identifier: GPL-2.0
/* Defines the tracepoints. Their keys are exported, because inline code tests them in other modules. */

#define CREATE_TRACE_POINTS
#define CREATE_RUST_TRACE_POINTS
#include "rrdma_trace.h"

EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_qp_state);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_post_send);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_post_recv);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_completion);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_packet_out);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_packet_in);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_retransmit);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_cm);
EXPORT_TRACEPOINT_SYMBOL_GPL(rrdma_mad);

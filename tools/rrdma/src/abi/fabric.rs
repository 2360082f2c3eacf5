// SPDX-License-Identifier: GPL-2.0

//! `include/uapi/rdma/rrdma_fabric.h` in Rust.

pub const GENL_NAME: &str = "rrdma_fabric";
pub const GENL_VERSION: u8 = 1;

pub const CMD_LOAD: u8 = 1;
pub const CMD_UNLOAD: u8 = 2;
pub const CMD_GET: u8 = 3;
pub const CMD_LINK_SET: u8 = 4;
pub const CMD_COUNTER_SET: u8 = 5;

pub const ATTR_NODE: u16 = 1;
pub const ATTR_CABLE: u16 = 2;
pub const ATTR_KIND: u16 = 3;
pub const ATTR_PORTS: u16 = 4;
pub const ATTR_GUID: u16 = 5;
pub const ATTR_SYSTEM_GUID: u16 = 6;
pub const ATTR_VENDOR_ID: u16 = 7;
pub const ATTR_DEVICE_ID: u16 = 8;
pub const ATTR_ENHANCED: u16 = 9;
pub const ATTR_ID: u16 = 10;
pub const ATTR_DESCRIPTION: u16 = 11;
pub const ATTR_DEVICE: u16 = 12;
pub const ATTR_END: u16 = 13;
pub const ATTR_INDEX: u16 = 14;
pub const ATTR_PORT: u16 = 15;
pub const ATTR_PEER: u16 = 16;
pub const ATTR_PEER_PORT: u16 = 17;
pub const ATTR_WIDTH: u16 = 18;
pub const ATTR_SPEED: u16 = 19;
pub const ATTR_PLUGGED: u16 = 20;
pub const ATTR_STATE: u16 = 21;
pub const ATTR_LID: u16 = 22;
pub const ATTR_COUNTER: u16 = 23;
pub const ATTR_VALUE: u16 = 24;

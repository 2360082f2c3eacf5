// SPDX-License-Identifier: GPL-2.0

//! `include/uapi/rdma/rrdma.h` in Rust. A test has the C compiler compare the two.

pub mod fabric;

pub const GENL_NAME: &str = "rrdma";
pub const GENL_VERSION: u8 = 1;

pub const CMD_DEV_GET: u8 = 1;
pub const CMD_DEV_SET: u8 = 2;
pub const CMD_CC_GET: u8 = 3;
pub const CMD_CC_SET: u8 = 4;
pub const CMD_EVENT_GET: u8 = 5;
pub const CMD_FAULT_GET: u8 = 6;
pub const CMD_FAULT_ADD: u8 = 7;
pub const CMD_FAULT_CLEAR: u8 = 8;

pub const ATTR_DEV_INDEX: u16 = 1;
pub const ATTR_DEV_NAME: u16 = 2;
pub const ATTR_SETTING: u16 = 3;
pub const ATTR_PORT: u16 = 4;
pub const ATTR_QPN: u16 = 5;
pub const ATTR_PID: u16 = 6;
pub const ATTR_EVENT_ID: u16 = 7;
pub const ATTR_TIME_NS: u16 = 8;
pub const ATTR_COUNT: u16 = 9;
pub const ATTR_CODE: u16 = 10;
pub const ATTR_REASON: u16 = 11;
pub const ATTR_TEXT: u16 = 12;
pub const ATTR_LOST: u16 = 13;
pub const ATTR_FAULT_ID: u16 = 14;
pub const ATTR_FAULT_KIND: u16 = 15;
pub const ATTR_FAULT_WHAT: u16 = 16;
pub const ATTR_FAULT_ERRNO: u16 = 17;
pub const ATTR_FAULT_AFTER: u16 = 18;
pub const ATTR_FAULT_EVERY: u16 = 19;
pub const ATTR_FAULT_TIMES: u16 = 20;

pub const SETTING_NAME: u16 = 1;
pub const SETTING_SWITCH: u16 = 2;
pub const SETTING_NUMBER: u16 = 3;
pub const SETTING_CHOICE: u16 = 4;
pub const SETTING_UNSET: u16 = 5;
pub const SETTING_OPTION: u16 = 6;
pub const SETTING_UNIT: u16 = 7;
pub const SETTING_MIN: u16 = 8;
pub const SETTING_MAX: u16 = 9;
pub const SETTING_DEFAULT: u16 = 10;
pub const SETTING_SCOPE: u16 = 11;

pub const SCOPE_DEFAULT: u8 = 0;
pub const SCOPE_DEVICE: u8 = 1;
pub const SCOPE_PORT: u8 = 2;
pub const SCOPE_QP: u8 = 3;

pub const SNOOP_PATH: &str = "/dev/infiniband/mad_snoop";
pub const SNOOP_ATTACH: u32 = libc::_IOW::<Attach>(0x1b, 0xe0) as u32;
pub const SNOOP_DEFAULT_RECORDS: u32 = 4096;
pub const SNOOP_MAX_RECORDS: u32 = 65536;

pub const SNOOP_SMI: u8 = 1;
pub const SNOOP_GSI: u8 = 2;

pub const SNOOP_SEND: u8 = 1;
pub const SNOOP_RECV: u8 = 2;

pub const SNOOP_LOCAL: u8 = 1;
pub const SNOOP_RETRANSMISSION: u8 = 2;
pub const SNOOP_RMPP: u8 = 4;
pub const SNOOP_GLOBAL: u8 = 8;

/// That of a `type rrdma` link.
pub const DRIVER_ABI_VERSION: u32 = 3;

/// The room for a device's name and its NUL.
pub const NAME_LEN: usize = 64;

/// `struct rrdma_snoop_attach`.
#[repr(C)]
pub struct Attach {
    pub device: [u8; NAME_LEN],
    pub port: u8,
    pub qps: u8,
    pub directions: u8,
    pub reserved: u8,
    pub records: u32,
}

/// `struct rrdma_snoop_record`.
#[derive(Clone, Copy, bytemuck::AnyBitPattern)]
#[repr(C)]
pub struct Record {
    pub time_ns: u64,
    pub lost: u64,
    pub status: u32,
    pub source_qp: u32,
    pub destination_qp: u32,
    pub qkey: u32,
    pub source_lid: u16,
    pub destination_lid: u16,
    pub pkey: u16,
    pub length: u16,
    pub qp: u8,
    pub direction: u8,
    pub flags: u8,
    pub service_level: u8,
    reserved: u32,
    pub source_gid: [u8; 16],
    pub destination_gid: [u8; 16],
    mad: [u8; 256],
}

impl Record {
    pub const LEN: usize = size_of::<Self>();

    /// Returns the valid bytes of the MAD.
    pub fn mad(&self) -> &[u8] {
        self.mad.get(..self.length.into()).unwrap_or(&self.mad)
    }

    /// Fails if `mad` is longer than a MAD.
    pub fn set_mad(&mut self, mad: &[u8]) -> Option<()> {
        self.mad.get_mut(..mad.len())?.copy_from_slice(mad);
        self.length = mad.len() as u16;
        Some(())
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[cfg(test)]
mod tests;

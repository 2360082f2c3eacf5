// SPDX-License-Identifier: GPL-2.0

//! `struct ib_device`, and the handlers of its events.

use crate::{c, object::Ptr};
use kernel::{
    container_of, cpu,
    page::PAGE_SIZE,
    prelude::*,
    sync::{new_mutex, Arc, ArcBorrow, Mutex},
    types::Opaque,
};
use rrdma_abstractions::{net::NamespaceTag, sync::Table};
use rrdma_core::{
    device::{self as core_device, DeviceAttributes},
    sa::SaClient,
    verbs::{Consumer, CqPool},
};

/// A CQ that the pool owns, and the function that destroys it.
pub(crate) struct PooledCq(
    pub(crate) Ptr<c::ib_cq>,
    pub(crate) unsafe extern "C" fn(*mut c::ib_cq),
);

impl Drop for PooledCq {
    fn drop(&mut self) {
        // SAFETY: The pool drops it with its last user.
        unsafe { self.1(self.0 .0) }
    }
}

/// A device as C sees it. Each C object holds a reference, so it can outlive its registration.
#[repr(C)]
#[pin_data(PinnedDrop)]
pub(crate) struct Device {
    #[pin]
    raw: Opaque<c::ib_device>,
    /// What `raw` points to. Ports count from 1, and so does this.
    ports: KVec<Opaque<c::ib_port_data>>,
    pub(crate) core: Arc<core_device::Device>,
    /// By port, from 1. A RoCE port has none.
    administrators: KVec<Option<SaClient>>,
    /// By number, which is all that a completion has.
    pub(crate) qps: Arc<Table<Ptr<c::ib_qp>>>,
    #[pin]
    pub(crate) cq_pool: CqPool<PooledCq>,
    /// Keeps the namespace that `raw` points to. Its lock also covers the list of event handlers.
    #[pin]
    home: Mutex<NamespaceTag>,
}

// SAFETY: After `new`, the C structures change only under `home` or the lock of the xarray.
unsafe impl Send for Device {}
// SAFETY: As above.
unsafe impl Sync for Device {}

fn attributes(device: &DeviceAttributes) -> c::ib_device_attr {
    let limits = &device.limits;
    let reads = u32::from(limits.reads_and_atomics);
    c::ib_device_attr {
        sys_image_guid: device.node_guid.to_be(),
        vendor_id: device.vendor_id,
        device_cap_flags: device.capabilities | c::IB_DEVICE_MEM_MGT_EXTENSIONS as u64,
        kernel_cap_flags: (c::IBK_LOCAL_DMA_LKEY | c::IBK_SG_GAPS_REG).into(),
        max_mr_size: limits.mr_size,
        page_size_cap: !(PAGE_SIZE as u64).wrapping_sub(1),
        max_qp: limits.qps,
        max_qp_wr: limits.work_requests,
        max_send_sge: limits.sges,
        max_recv_sge: limits.sges,
        max_sge_rd: limits.sges,
        max_cq: limits.cqs,
        max_cqe: limits.cq_entries,
        max_mr: limits.mrs,
        max_pd: limits.pds,
        max_qp_rd_atom: reads,
        max_qp_init_rd_atom: reads,
        max_res_rd_atom: reads.saturating_mul(limits.qps),
        atomic_cap: c::IB_ATOMIC_HCA,
        max_srq: limits.srqs,
        max_srq_wr: limits.work_requests,
        max_srq_sge: limits.sges,
        max_fast_reg_page_list_len: limits.fast_mr_segments,
        max_ah: limits.ahs,
        max_mcast_grp: limits.attachments,
        ..Default::default()
    }
}

impl Device {
    /// Describes a device. `set_ops` fills in the functions that C calls through it. `parent` stands
    /// for its hardware, which IPoIB follows unchecked.
    pub(crate) fn new(
        core: &Arc<core_device::Device>,
        parent: *mut c::device,
        set_ops: fn(&mut c::ib_device_ops),
    ) -> Result<Arc<Self>> {
        let (mut ports, mut administrators) = (KVec::new(), KVec::new());
        for number in 0..=core.ports().len() {
            let mut data = c::ib_port_data::default();
            if let Ok(port) = core.port(number) {
                data.immutable.core_cap_flags = if port.is_roce() {
                    c::PORT_ROCE_V2
                } else {
                    c::PORT_INFINIBAND
                };
                data.immutable.gid_tbl_len = port.gid_table_len().try_into()?;
                data.immutable.pkey_tbl_len = port.status().pkeys().len().try_into()?;
            }
            ports.push(Opaque::new(data), GFP_KERNEL)?;
            administrators.push(SaClient::of(core, number as u8).ok(), GFP_KERNEL)?;
        }
        let this = try_pin_init!(Self {
            raw <- pin_init::init_zeroed(),
            ports,
            administrators,
            core: core.clone(),
            qps: Table::new()?,
            cq_pool <- CqPool::new(),
            home <- new_mutex!(core.home()),
        });
        let this = Arc::pin_init(this, GFP_KERNEL)?;
        // SAFETY: Zeros are a valid value, and nobody else has seen it. It is pinned.
        unsafe {
            let raw = &mut *this.as_ptr();
            set_ops(&mut raw.ops);
            raw.attrs = attributes(core.attributes());
            raw.attrs.max_pkeys = core.port(1)?.status().pkeys().len().try_into()?;
            (*(&raw mut raw.__bindgen_anon_1).cast::<c::ib_core_device>())
                .dev
                .parent = parent;
            raw.node_guid = core.attributes().node_guid.to_be();
            raw.node_type = c::RDMA_NODE_IB_CA as u8;
            raw.index = core.index();
            raw.phys_port_cnt = core.ports().len() as u32;
            raw.port_data = this.ports.as_ptr().cast_mut().cast();
            raw.num_comp_vectors = cpu::nr_cpu_ids() as c_int;
            c::INIT_LIST_HEAD(&mut raw.event_handler_list);
            c::xa_init(&mut raw.client_data);
        }
        this.refresh();
        Ok(this)
    }

    /// # Safety
    ///
    /// `raw` must be from [`Device::as_ptr`], of a device that lasts for `'a`.
    pub(crate) unsafe fn from_raw<'a>(raw: *mut c::ib_device) -> ArcBorrow<'a, Self> {
        // SAFETY: By the caller's guarantee. The C structure comes first, and each is in an `Arc`.
        unsafe { ArcBorrow::from_raw(raw.cast()) }
    }

    pub(crate) fn as_ptr(&self) -> *mut c::ib_device {
        self.raw.get()
    }

    pub(crate) fn administrator(&self, port: u32) -> Result<&SaClient> {
        (self.administrators.get(port as usize))
            .and_then(Option::as_ref)
            .ok_or(ENODEV)
    }

    /// Waits for the callbacks of queries and joins that are running.
    pub(crate) fn flush_administrators(&self) {
        self.administrators
            .iter()
            .flatten()
            .for_each(SaClient::flush);
    }

    pub(crate) fn consumer(&self, name: &'static CStr) -> Consumer {
        Consumer::new(self.core.clone(), name)
    }

    /// Copies the name and the namespace. C reads them without a lock, as it does on the C stack.
    pub(crate) fn refresh(&self) {
        let (name, new_home) = (self.core.name(), self.core.home());
        let mut home = self.home.lock();
        let (raw, name) = (self.as_ptr(), name.as_cstr().to_bytes_with_nul());
        // SAFETY: A name fits in the array with its NUL, so the last byte there stays one.
        unsafe {
            let text = (&raw mut (*raw).name).cast::<u8>();
            text.copy_from_nonoverlapping(name.as_ptr(), name.len());
            let device = (&raw mut (*raw).__bindgen_anon_1).cast::<c::ib_core_device>();
            (*device).dev.init_name = text;
            #[cfg(CONFIG_NET_NS)]
            {
                (*device).rdma_net.net = new_home.as_raw().cast();
            }
        }
        *home = new_home;
    }

    /// Calls each event handler.
    pub(crate) fn dispatch(&self, kind: c::ib_event_type, port: u8) {
        let mut event = self.event(kind);
        event.element.port_num = port.into();
        let _list = self.home.lock();
        // SAFETY: By the contract a handler is valid until it is unregistered, which takes the lock.
        unsafe {
            let head = &raw mut (*self.as_ptr()).event_handler_list;
            let mut entry = (*head).next;
            while entry != head {
                let handler = container_of!(entry, c::ib_event_handler, list);
                (*handler).handler.inspect(|call| call(handler, &mut event));
                entry = (*entry).next;
            }
        }
    }

    /// An event of this device, which lacks its element.
    pub(crate) fn event(&self, kind: c::ib_event_type) -> c::ib_event {
        c::ib_event {
            device: self.as_ptr(),
            event: kind,
            ..Default::default()
        }
    }
}

#[pinned_drop]
impl PinnedDrop for Device {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `new` has initialised it, and nobody uses it any more.
        unsafe { c::xa_destroy(&raw mut (*self.as_ptr()).client_data) }
    }
}

#[no_mangle]
unsafe extern "C" fn ib_register_event_handler(handler: *mut c::ib_event_handler) {
    // SAFETY: By the contract. The lock covers the list.
    unsafe {
        let device = Device::from_raw((*handler).device);
        let _list = device.home.lock();
        c::list_add(
            &raw mut (*handler).list,
            &raw mut (*device.as_ptr()).event_handler_list,
        );
    }
}

#[no_mangle]
unsafe extern "C" fn ib_unregister_event_handler(handler: *mut c::ib_event_handler) {
    // SAFETY: As above.
    unsafe {
        let device = Device::from_raw((*handler).device);
        let _list = device.home.lock();
        c::list_del(&raw mut (*handler).list);
    }
}

declared_in_c!(ib_register_event_handler, ib_unregister_event_handler);

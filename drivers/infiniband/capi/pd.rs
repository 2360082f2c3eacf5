// SPDX-License-Identifier: GPL-2.0

//! `struct ib_pd`.

use crate::{
    c,
    device::Device,
    object::{destroy, err_ptr, module_name, Blank, Object},
};
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use rrdma_abstractions::{
    deferred::{Deferred, Work},
    mm::DirectMap,
    new_deferred,
};
use rrdma_core::verbs::{self, Consumer, Mr};

/// An address handle, with its place in a list of [`Retired`] ones.
pub(crate) struct Handle {
    _core: verbs::Ah,
    next: Option<KBox<Handle>>,
}

impl Handle {
    pub(crate) fn new(_core: verbs::Ah) -> Result<KBox<Self>> {
        Ok(KBox::new(Self { _core, next: None }, GFP_KERNEL)?)
    }
}

#[derive(Default)]
struct Handles(Option<KBox<Handle>>);

/// One by one, since a long list would overflow the stack.
impl Drop for Handles {
    fn drop(&mut self) {
        while let Some(mut first) = self.0.take() {
            self.0 = first.next.take();
        }
    }
}

/// IPoIB destroys address handles with interrupts off, so a work item drops them.
#[pin_data]
pub(crate) struct Retired {
    #[pin]
    handles: SpinLockIrq<Handles>,
}

impl Retired {
    pub(crate) fn add(this: &Deferred<Self>, mut handle: KBox<Handle>) {
        let mut handles = this.handles.lock();
        handle.next = handles.0.take();
        handles.0 = Some(handle);
        this.schedule();
    }
}

impl Work for Retired {
    fn run(this: &Deferred<Self>) {
        let _handles = core::mem::take(&mut *this.handles.lock());
    }
}

pub(crate) struct Pd {
    pub(crate) retired: Arc<Deferred<Retired>>,
    pub(crate) dma: Mr,
    pub(crate) core: verbs::Pd,
    pub(crate) consumer: Consumer,
    pub(crate) device: Arc<Device>,
}

// SAFETY: It is plain data.
unsafe impl Object for c::ib_pd {
    type Inner = Pd;
}

#[no_mangle]
unsafe extern "C" fn __ib_alloc_pd(
    device: *mut c::ib_device,
    flags: c_uint,
    caller: *const c_char,
) -> *mut c::ib_pd {
    // SAFETY: By the contract, which also covers each address that is posted with the DMA key.
    let (device, name, memory) = unsafe {
        (
            Device::from_raw(device),
            module_name(caller),
            DirectMap::new(),
        )
    };
    err_ptr(|| {
        // The only flag asks for an R_Key to all memory.
        if flags != 0 {
            return Err(EOPNOTSUPP);
        }
        let consumer = device.consumer(name);
        let core = consumer.create_pd()?;
        let dma = consumer.create_dma_mr(&core, memory)?;
        let retired = try_pin_init!(Retired { handles <- new_spinlock_irq!(Handles::default()) });
        let retired = Arc::pin_init(new_deferred!(retired), GFP_KERNEL)?;
        let mut blank = Blank::<c::ib_pd>::new()?;
        blank.fill(|pd| (pd.device, pd.local_dma_lkey) = (device.as_ptr(), dma.key()));
        Ok(blank.finish(Pd {
            retired,
            dma,
            core,
            consumer,
            device: device.into(),
        }))
    })
}

#[no_mangle]
unsafe extern "C" fn ib_dealloc_pd_user(pd: *mut c::ib_pd, _: *mut c::ib_udata) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(pd) };
    0
}

declared_in_c!(__ib_alloc_pd, ib_dealloc_pd_user);

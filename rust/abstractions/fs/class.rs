// SPDX-License-Identifier: GPL-2.0

//! Device classes: `/sys/class/NAME`, and nodes in `/dev`.

use super::sysfs::{Attribute, Directory, Parent};
use crate::net::NamespaceTag;
use core::ptr::{self, NonNull};
use kernel::{
    error::to_result,
    fmt,
    prelude::*,
    str::CString,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_sys as sys;

/// A major and a minor.
#[derive(Clone, Copy)]
pub struct DeviceNumber(pub(super) sys::dev_t);

impl DeviceNumber {
    /// The form that user space knows as `st_rdev`.
    pub fn encode(self) -> u64 {
        // SAFETY: Only computes.
        unsafe { sys::huge_encode_dev(self.0) }
    }
}

/// A class of virtual devices.
///
/// # Invariants
///
/// `raw` is registered, is freed by `release_class`, and holds `file` if that is set.
pub struct Class {
    raw: NonNull<sys::class>,
    file: Option<KBox<Attribute>>,
}

// SAFETY: The driver core does its own locking.
unsafe impl Send for Class {}
// SAFETY: As above.
unsafe impl Sync for Class {}

impl Class {
    /// Creates a class whose devices every network namespace sees, with an `abi_version` file if one
    /// is given.
    pub fn new(name: &'static CStr, abi_version: Option<u32>) -> Result<Arc<Self>> {
        let mut this = Self::register(name, sys::class::default())?;
        let raw = this.raw.as_ptr();
        if let Some(version) = abi_version {
            let show = move |text: &mut dyn fmt::Write| Ok(write!(text, "{version}")?);
            let file = Attribute::new(Parent::Class, fmt!("abi_version"), show)?;
            // SAFETY: It is a class attribute, and `drop` removes it before freeing it.
            to_result(unsafe { sys::class_create_file_ns(raw, file.as_ptr(), ptr::null()) })?;
            this.file = Some(file);
        }
        Ok(Arc::new(this, GFP_KERNEL)?)
    }

    /// Creates a class whose devices give their names in their uevents, as `NAME`.
    ///
    /// With `per_namespace`, each is in one network namespace. Only a sysfs that was mounted there
    /// shows it, and its name need only be unique there.
    pub fn with_names(name: &'static CStr, per_namespace: bool) -> Result<Arc<Self>> {
        let mut class = sys::class {
            dev_uevent: Some(add_name),
            ..Default::default()
        };
        if per_namespace {
            // SAFETY: Only returns the address of a constant.
            class.ns_type = unsafe { sys::net_ns_type() };
            class.namespace = Some(namespace);
        }
        Ok(Arc::new(Self::register(name, class)?, GFP_KERNEL)?)
    }

    fn register(name: &'static CStr, class: sys::class) -> Result<Self> {
        let class = sys::class {
            name: name.as_char_ptr(),
            devnode: Some(devnode),
            class_release: Some(release_class),
            ..class
        };
        let raw = NonNull::from(KBox::leak(KBox::new(class, GFP_KERNEL)?));
        // SAFETY: The class and its name stay until it is released. A failure does not release it.
        unsafe {
            to_result(sys::class_register(raw.as_ptr()))
                .inspect_err(|_| release_class(raw.as_ptr()))?
        };
        Ok(Self { raw, file: None })
    }

    /// Adds a device, which udev hears of after [`Directory::announce`].
    ///
    /// With a number and a mode, it has the node `/dev/infiniband/NAME`.
    pub fn device(
        self: &Arc<Self>,
        name: fmt::Arguments<'_>,
        node: Option<(DeviceNumber, u16)>,
    ) -> Result<Directory> {
        self.device_in(&NamespaceTag::initial(), name, node)
    }

    /// Likewise, and names its namespace, which matters if the class is one per namespace.
    pub fn device_in(
        self: &Arc<Self>,
        namespace: &NamespaceTag,
        name: fmt::Arguments<'_>,
        node: Option<(DeviceNumber, u16)>,
    ) -> Result<Directory> {
        let name = CString::try_from_fmt(name)?;
        let copy = KBox::pin_init(new_mutex!(name.to_cstring()?), GFP_KERNEL)?;
        let (DeviceNumber(number), mode) = node.unwrap_or((DeviceNumber(0), 0));
        let whole = init!(Device {
            raw <- pin_init::init_zeroed(),
            mode,
            name: copy,
            namespace: namespace.clone(),
        });
        let whole = KBox::leak(KBox::<Device>::init(whole, GFP_KERNEL)?);
        whole.raw.class = self.raw.as_ptr();
        whole.raw.devt = number;
        whole.raw.release = Some(release);
        let kobject = NonNull::from(&mut whole.raw.kobj);
        let device = ptr::from_mut(whole).cast::<sys::device>();
        // SAFETY: The device is zeroed but for the fields above. Once it is initialised, the last
        // `put_device` frees it through `release`.
        unsafe {
            sys::device_initialize(device);
            sys::dev_set_uevent_suppress(device, 1);
            to_result(sys::dev_set_name(
                device,
                c"%s".as_char_ptr(),
                name.as_char_ptr(),
            ))
            .and_then(|()| to_result(sys::device_add(device)))
            .inspect_err(|_| sys::put_device(device))?;
            Ok(Directory::from_raw(kobject, Some(self.clone())))
        }
    }
}

impl Drop for Class {
    fn drop(&mut self) {
        if let Some(file) = &self.file {
            // SAFETY: The file is in this class. Afterwards no read is using it.
            unsafe { sys::class_remove_file_ns(self.raw.as_ptr(), file.as_ptr(), ptr::null()) };
        }
        // SAFETY: The class is ours, and has no devices because each holds a reference.
        unsafe { sys::class_unregister(self.raw.as_ptr()) }
    }
}

/// Every device of a [`Class`] is one of these, in a `KBox`.
#[repr(C)]
struct Device {
    raw: sys::device,
    mode: u16,
    /// For uevents. The kobject's own name is freed by a rename, even while `uevent` is being read.
    name: Pin<KBox<Mutex<CString>>>,
    namespace: NamespaceTag,
}

/// # Safety
///
/// `device` must be a registered device of a [`Class`], that nobody else is renaming.
pub(super) unsafe fn rename(device: *mut sys::device, name: &CStr) -> Result {
    // `devnode` reads the name that a rename frees.
    // SAFETY: The device is alive, and its number never changes.
    if unsafe { (*device).devt } != 0 {
        return Err(EINVAL);
    }
    // SAFETY: The device begins a `Device`.
    let copy = unsafe { &(*device.cast::<Device>()).name };
    // The rename sends a uevent, which must have the new name, and which takes the lock.
    let new = name.to_cstring()?;
    let old = core::mem::replace(&mut *copy.lock(), new);
    // SAFETY: By the caller's guarantee. The name is copied.
    to_result(unsafe { sys::device_rename(device, name.as_char_ptr()) })
        .inspect_err(|_| *copy.lock() = old)
}

/// # Safety
///
/// Only the driver core may call this, for a device of a [`Class`].
unsafe extern "C" fn add_name(
    device: *const sys::device,
    event: *mut sys::kobj_uevent_env,
) -> c_int {
    // SAFETY: The device begins a `Device`.
    let name = unsafe { &(*device.cast::<Device>()).name }.lock();
    // SAFETY: The event is ours to add to, and the format takes one string.
    unsafe { sys::add_uevent_var(event, c"NAME=%s".as_char_ptr(), name.as_char_ptr()) }
}

/// # Safety
///
/// `class` must be the `KBox` of a [`Class`], and no longer in use.
unsafe extern "C" fn release_class(class: *const sys::class) {
    // SAFETY: By the caller's guarantee.
    drop(unsafe { KBox::<sys::class>::from_raw(class.cast_mut()) });
}

/// # Safety
///
/// Only the driver core may call this, for a device of a [`Class`].
unsafe extern "C" fn namespace(device: *const sys::device) -> *const sys::ns_common {
    // SAFETY: The device begins a `Device`, which keeps its tag.
    unsafe { (*device.cast::<Device>()).namespace.common() }
}

/// # Safety
///
/// Only the driver core may call this, for a device of a [`Class`].
unsafe extern "C" fn release(device: *mut sys::device) {
    // SAFETY: The device begins a `KBox<Device>`, and this was the last reference.
    drop(unsafe { KBox::<Device>::from_raw(device.cast()) });
}

/// # Safety
///
/// Only the driver core may call this, for a device of a [`Class`].
unsafe extern "C" fn devnode(device: *const sys::device, mode: *mut sys::umode_t) -> *mut c_char {
    // SAFETY: The device begins a `Device` and has a name; `mode` is null or writable. The caller
    // frees the path.
    unsafe {
        if let Some(mode) = mode.as_mut() {
            *mode = (*device.cast::<Device>()).mode;
        }
        let name = (*device).kobj.name;
        sys::kasprintf(sys::GFP_KERNEL, c"infiniband/%s".as_char_ptr(), name)
    }
}

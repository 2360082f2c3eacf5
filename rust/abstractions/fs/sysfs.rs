// SPDX-License-Identifier: GPL-2.0

//! sysfs files that show what a closure writes, and may give what is written to another.

use super::{class, Class};
use core::ptr::{self, NonNull};
use kernel::{
    error::{from_result, to_result},
    fmt,
    page::PAGE_SIZE,
    prelude::*,
    str::{CString, Formatter},
    sync::Arc,
    types::Opaque,
};
use rrdma_sys as sys;

/// Writes the contents of a file, without the final newline.
pub(super) trait Show: Send + Sync + 'static {
    fn show(&self, text: &mut dyn fmt::Write) -> Result;
}

impl<F: Fn(&mut dyn fmt::Write) -> Result + Send + Sync + 'static> Show for F {
    fn show(&self, text: &mut dyn fmt::Write) -> Result {
        self(text)
    }
}

/// The closures of a file that can be written.
struct Writable<F, S> {
    show: F,
    store: S,
}

impl<F: Show, S: Send + Sync + 'static> Show for Writable<F, S> {
    fn show(&self, text: &mut dyn fmt::Write) -> Result {
        self.show.show(text)
    }
}

/// A file's contents are asked for through its parent's kind of attribute.
#[repr(C)]
pub(super) union RawAttribute {
    plain: sys::attribute,
    kobject: sys::kobj_attribute,
    device: sys::device_attribute,
    class: sys::class_attribute,
}

const MAX_NAME_LEN: usize = 47;

/// The C part comes first, so that a pointer to it is a pointer to the whole. A port has hundreds
/// of files, so each is one allocation.
#[repr(C)]
pub(super) struct Attribute<F: Show + ?Sized = dyn Show> {
    raw: Opaque<RawAttribute>,
    name: [u8; MAX_NAME_LEN + 1],
    show: F,
}

// SAFETY: The C part is written only before it is registered, and the rest is `Send + Sync`.
unsafe impl Send for Attribute {}
// SAFETY: As above.
unsafe impl Sync for Attribute {}

/// The three kinds of parent.
pub(super) enum Parent {
    Kobject,
    Device,
    Class,
}

impl Attribute {
    pub(super) fn new<F: Show>(
        parent: Parent,
        text: fmt::Arguments<'_>,
        show: F,
    ) -> Result<KBox<Self>> {
        let (raw, mut name) = (Opaque::zeroed(), [0; MAX_NAME_LEN + 1]);
        let [room @ .., _terminator] = &mut name;
        fmt::Write::write_fmt(&mut Formatter::new(room), text)?;
        let this = KBox::new(Attribute { raw, name, show }, GFP_KERNEL)?;
        let raw = this.raw.get();
        // SAFETY: Nobody else sees the attribute yet. Each member of the union begins with
        // `plain`, and is valid when zeroed. The name ends in a zero, and stays where it
        // is: an unsized value cannot be moved out of its box.
        unsafe {
            sys::sysfs_attr_init(raw.cast());
            (*raw).plain.name = this.name.as_ptr().cast();
            (*raw).plain.mode = 0o444;
            match parent {
                Parent::Kobject => (*raw).kobject.__bindgen_anon_1.show = Some(show_mut::<F, _, _>),
                Parent::Device => (*raw).device.__bindgen_anon_1.show = Some(show_mut::<F, _, _>),
                Parent::Class => (*raw).class.show = Some(show_const::<F, _, _>),
            }
        }
        Ok(this)
    }

    pub(super) fn as_ptr<T>(&self) -> *const T {
        ptr::from_ref(self).cast()
    }
}

/// # Safety
///
/// `attribute` must begin a live `Attribute<F>`, and `page` be a zeroed page that is ours to fill.
unsafe extern "C" fn show_const<F: Show, P, A>(
    _: *const P,
    attribute: *const A,
    page: *mut c_char,
) -> isize {
    // SAFETY: By the caller's guarantee.
    let (this, page) = unsafe {
        let page = core::slice::from_raw_parts_mut(page, PAGE_SIZE - 1);
        (&*attribute.cast::<Attribute<F>>(), page)
    };
    from_result(|| {
        let mut text = Formatter::new(page);
        this.show.show(&mut text)?;
        fmt::Write::write_char(&mut text, '\n')?;
        Ok(text.bytes_written() as isize)
    })
}

/// # Safety
///
/// As for [`show_const`].
unsafe extern "C" fn show_mut<F: Show, P, A>(
    parent: *mut P,
    attribute: *mut A,
    page: *mut c_char,
) -> isize {
    // SAFETY: By the caller's guarantee.
    unsafe { show_const::<F, _, _>(parent, attribute, page) }
}

/// # Safety
///
/// `attribute` must begin a live `Attribute<Writable<F, S>>`, and `bytes` point to `len` bytes that
/// do not change during the call.
unsafe extern "C" fn store<F: Show, S: Fn(&[u8]) -> Result + Send + Sync + 'static>(
    _: *mut sys::device,
    attribute: *mut sys::device_attribute,
    bytes: *const c_char,
    len: usize,
) -> isize {
    // SAFETY: By the caller's guarantee.
    let (this, bytes) = unsafe {
        let bytes = core::slice::from_raw_parts(bytes, len);
        (&*attribute.cast::<Attribute<Writable<F, S>>>(), bytes)
    };
    from_result(|| (this.show.store)(bytes).map(|()| len as isize))
}

/// A directory with all that is below it. Dropping it waits for reads and writes in progress.
///
/// # Invariants
///
/// `kobject` is in sysfs, holds `files`, and we own a reference to it. It is the `kobj` of a
/// device of `class` if that is set, and otherwise came from `kobject_create_and_add`.
pub struct Directory {
    kobject: NonNull<sys::kobject>,
    class: Option<Arc<Class>>,
    files: KVec<KBox<Attribute>>,
    children: KVec<Directory>,
}

// SAFETY: A kobject can be used from any thread.
unsafe impl Send for Directory {}
// SAFETY: A shared reference allows nothing.
unsafe impl Sync for Directory {}

impl Directory {
    /// # Safety
    ///
    /// `kobject` and `class` must meet the type's invariants.
    pub(super) unsafe fn from_raw(
        kobject: NonNull<sys::kobject>,
        class: Option<Arc<Class>>,
    ) -> Self {
        Self {
            kobject,
            class,
            files: KVec::new(),
            children: KVec::new(),
        }
    }

    /// Adds a file, whose name has at most 47 bytes.
    pub fn file(
        &mut self,
        name: fmt::Arguments<'_>,
        show: impl Fn(&mut dyn fmt::Write) -> Result + Send + Sync + 'static,
    ) -> Result {
        let parent = match self.class {
            Some(_) => Parent::Device,
            None => Parent::Kobject,
        };
        self.add(Attribute::new(parent, name, show)?)
    }

    /// Adds a file that root can also write, at most a page at a time. `EINVAL` unless this is a
    /// device's own directory.
    pub fn writable_file<F, S>(&mut self, name: fmt::Arguments<'_>, show: F, store: S) -> Result
    where
        F: Fn(&mut dyn fmt::Write) -> Result + Send + Sync + 'static,
        S: Fn(&[u8]) -> Result + Send + Sync + 'static,
    {
        self.device().ok_or(EINVAL)?;
        let file = Attribute::new(Parent::Device, name, Writable { show, store })?;
        // SAFETY: Nobody else sees the attribute yet. It is a device's, and of the type that
        // `store` is told.
        let raw = unsafe { &mut (*file.raw.get()).device };
        raw.attr.mode = 0o644;
        raw.__bindgen_anon_2.store = Some(self::store::<F, S>);
        self.add(file)
    }

    /// The file must have been made for this kind of parent.
    fn add(&mut self, file: KBox<Attribute>) -> Result {
        self.files.push(file, GFP_KERNEL)?;
        let attribute = self.files.last().ok_or(ENOMEM)?.as_ptr();
        // SAFETY: The attribute is of the kobject's kind, and `drop` removes it before freeing it.
        to_result(unsafe {
            sys::sysfs_create_file_ns(self.kobject.as_ptr(), attribute, ptr::null())
        })
        .inspect_err(|_| drop(self.files.pop()))
    }

    /// Adds a directory.
    pub fn directory(&mut self, name: fmt::Arguments<'_>) -> Result<&mut Self> {
        let name = CString::try_from_fmt(name)?;
        // SAFETY: The parent is in sysfs, and the name is copied.
        let child =
            unsafe { sys::kobject_create_and_add(name.as_char_ptr(), self.kobject.as_ptr()) };
        // SAFETY: The child was just created and added.
        let child = unsafe { Self::from_raw(NonNull::new(child).ok_or(ENOMEM)?, None) };
        self.children.push(child, GFP_KERNEL)?;
        self.children.last_mut().ok_or(ENOMEM)
    }

    fn device(&self) -> Option<*mut sys::device> {
        self.class.as_ref()?;
        // SAFETY: With a class, the kobject is part of a device.
        Some(unsafe { kernel::container_of!(self.kobject.as_ptr(), sys::device, kobj) })
    }

    /// Renames a device that has no node.
    pub fn rename(&mut self, name: &CStr) -> Result {
        let device = self.device().ok_or(EINVAL)?;
        // SAFETY: The device is registered and of a `Class`, and `&mut` keeps renames apart.
        unsafe { class::rename(device, name) }
    }

    /// Tells udev of a device, now that its files are there.
    pub fn announce(&mut self) {
        if let Some(device) = self.device() {
            // SAFETY: The device is registered.
            unsafe {
                sys::dev_set_uevent_suppress(device, 0);
                sys::kobject_uevent(self.kobject.as_ptr(), sys::kobject_action_KOBJ_ADD);
            }
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        self.children.clear();
        for file in &self.files {
            // SAFETY: The file is in this directory. Afterwards no call is using it.
            unsafe { sys::sysfs_remove_file_ns(self.kobject.as_ptr(), file.as_ptr(), ptr::null()) };
        }
        match self.device() {
            // SAFETY: The device is registered, and the reference is ours.
            Some(device) => unsafe { sys::device_unregister(device) },
            // SAFETY: The kobject is in sysfs, and the reference is ours.
            None => unsafe {
                sys::kobject_del(self.kobject.as_ptr());
                sys::kobject_put(self.kobject.as_ptr());
            },
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A configfs subsystem in which `mkdir` makes a whole tree. The `kernel` crate's has no default
//! groups, which that takes.
//!
//! Everything here is generic, so only the module that has a subsystem depends on configfs.

use crate::module::INSTANTIATING_MODULE;
use core::{
    marker::PhantomData,
    mem::ManuallyDrop,
    ptr::{self, NonNull},
};
use kernel::{
    error::{from_result, to_result},
    fmt,
    page::PAGE_SIZE,
    prelude::*,
    str::Formatter,
    types::Opaque,
};
use rrdma_sys as sys;

/// What a subsystem consists of. Its methods may sleep.
pub trait Subsystem: Sized + 'static {
    /// Its name at the top of configfs.
    const NAME: &'static CStr;
    /// The files of each group that has data, followed by [`File::END`].
    const FILES: &'static [File<Self>];
    /// What those files are about.
    type Data: Send + Sync;

    /// Answers a `mkdir` in its top directory.
    fn make(name: &CStr) -> Result<Group<Self>>;
}

/// A setting that anyone can read, and that root can write.
pub trait Setting<S: Subsystem> {
    /// The name of its file.
    const NAME: &'static CStr;

    /// Writes its value, without the final newline.
    fn show(data: &S::Data, text: &mut dyn fmt::Write) -> Result;

    /// Takes what was written to its file.
    fn store(data: &S::Data, text: &[u8]) -> Result;
}

/// The file of a [`Setting`].
#[repr(transparent)]
pub struct File<S>(*const sys::configfs_attribute, PhantomData<S>);

impl<S: Subsystem> File<S> {
    /// Ends a list.
    pub const END: Self = Self(ptr::null(), PhantomData);

    /// That of `T`.
    pub const fn of<T: Setting<S>>() -> Self {
        let attribute = const {
            &sys::configfs_attribute {
                ca_name: kernel::str::as_char_ptr_in_const_context(T::NAME),
                ca_owner: INSTANTIATING_MODULE,
                ca_mode: 0o644,
                show: Some(Self::show::<T>),
                store: Some(Self::store::<T>),
            }
        };
        Self(attribute, PhantomData)
    }

    /// # Safety
    ///
    /// `item` must be of a live `Node<S>`, and `page` a whole page to write to.
    unsafe extern "C" fn show<T: Setting<S>>(
        item: *mut sys::config_item,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: By the caller's guarantee.
        let (node, page) = unsafe {
            (
                &*item.cast::<Node<S>>(),
                core::slice::from_raw_parts_mut(page, PAGE_SIZE),
            )
        };
        from_result(|| {
            let mut text = Formatter::new(page);
            T::show(node.data.as_ref().ok_or(EINVAL)?, &mut text)?;
            fmt::Write::write_char(&mut text, '\n')?;
            Ok(text.bytes_written() as isize)
        })
    }

    /// # Safety
    ///
    /// `item` must be of a live `Node<S>`, and `text` must have `len` bytes.
    unsafe extern "C" fn store<T: Setting<S>>(
        item: *mut sys::config_item,
        text: *const c_char,
        len: usize,
    ) -> isize {
        // SAFETY: By the caller's guarantee.
        let (node, text) = unsafe {
            (
                &*item.cast::<Node<S>>(),
                core::slice::from_raw_parts(text, len),
            )
        };
        from_result(|| T::store(node.data.as_ref().ok_or(EINVAL)?, text).map(|()| len as isize))
    }
}

/// A group, or the subsystem's top. Either begins with its item, so a pointer to that is one to the
/// whole. configfs counts the references, and calls [`Node::release`].
#[repr(C)]
struct Node<S: Subsystem> {
    raw: Opaque<sys::configfs_subsystem>,
    data: Option<S::Data>,
}

impl<S: Subsystem> Node<S> {
    const PLAIN: sys::config_item_type = sys::config_item_type {
        ct_owner: INSTANTIATING_MODULE,
        ct_item_ops: &sys::configfs_item_operations {
            release: Some(Self::release),
            allow_link: None,
            drop_link: None,
        },
        ct_group_ops: ptr::null(),
        ct_attrs: ptr::null_mut(),
        ct_bin_attrs: ptr::null_mut(),
    };

    const WITH_FILES: sys::config_item_type = sys::config_item_type {
        ct_attrs: {
            assert!(matches!(S::FILES, [.., last] if last.0.is_null()));
            S::FILES.as_ptr().cast_mut().cast()
        },
        ..Self::PLAIN
    };

    const TOP: sys::config_item_type = sys::config_item_type {
        ct_group_ops: &sys::configfs_group_operations {
            make_item: None,
            make_group: Some(Self::make),
            disconnect_notify: None,
            drop_item: None,
            is_visible: None,
            is_bin_visible: None,
        },
        ..Self::PLAIN
    };

    /// # Safety
    ///
    /// `name` must be a C string.
    unsafe extern "C" fn make(
        _top: *mut sys::config_group,
        name: *const c_char,
    ) -> *mut sys::config_group {
        // SAFETY: By the caller's guarantee.
        match S::make(unsafe { CStr::from_char_ptr(name) }) {
            // configfs drops the reference at `rmdir`.
            Ok(group) => ManuallyDrop::new(group).raw(),
            Err(error) => error.to_ptr(),
        }
    }

    /// # Safety
    ///
    /// `item` must be of a `Node<S>` from [`Group::with_type`], whose last reference has gone.
    unsafe extern "C" fn release(item: *mut sys::config_item) {
        // SAFETY: By the caller's guarantee.
        unsafe {
            sys::configfs_remove_default_groups(item.cast());
            drop(KBox::<Self>::from_raw(item.cast()));
        }
    }
}

/// A directory that configfs does not show yet.
///
/// # Invariants
///
/// It has the only reference to the node.
pub struct Group<S: Subsystem>(NonNull<Node<S>>);

impl<S: Subsystem> Group<S> {
    /// With `data`, it has the subsystem's files.
    pub fn new(name: &CStr, data: Option<S::Data>) -> Result<Self> {
        let kind = match data {
            Some(_) => const { &Node::<S>::WITH_FILES },
            None => const { &Node::<S>::PLAIN },
        };
        Self::with_type(name, kind, data)
    }

    fn with_type(
        name: &CStr,
        kind: &'static sys::config_item_type,
        data: Option<S::Data>,
    ) -> Result<Self> {
        let node = KBox::new(
            Node::<S> {
                raw: Opaque::zeroed(),
                data,
            },
            GFP_KERNEL,
        )?;
        let this = Self(KBox::leak(node).into());
        // SAFETY: The group is zeroed and stays in place, and its type is static. The name is copied.
        let has_name = unsafe {
            sys::config_group_init_type_name(this.raw(), name.as_char_ptr(), kind);
            !(*this.raw()).cg_item.ci_name.is_null()
        };
        has_name.then_some(this).ok_or(ENOMEM)
    }

    fn raw(&self) -> *mut sys::config_group {
        self.0.as_ptr().cast()
    }

    /// Gives it a subdirectory, which comes and goes with it.
    pub fn add(&mut self, child: Self) {
        // SAFETY: Nobody else knows either. The parent's release drops the child's reference.
        unsafe { sys::configfs_add_default_group(ManuallyDrop::new(child).raw(), self.raw()) }
    }
}

impl<S: Subsystem> Drop for Group<S> {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::config_item_put(self.raw().cast()) }
    }
}

/// Keeps a subsystem in configfs. Each directory that is made there keeps the module loaded.
pub struct Registration<S: Subsystem>(Group<S>);

// SAFETY: configfs does its own locking, and the data is `Send + Sync`.
unsafe impl<S: Subsystem> Send for Registration<S> {}
// SAFETY: A shared one offers nothing.
unsafe impl<S: Subsystem> Sync for Registration<S> {}

impl<S: Subsystem> Registration<S> {
    /// Registers it.
    pub fn new() -> Result<Self> {
        let top = Group::with_type(S::NAME, const { &Node::<S>::TOP }, None)?;
        // SAFETY: A node has room for a subsystem, and lives for as long as configfs refers to it.
        to_result(unsafe {
            sys::configfs_init_mutex(top.raw().cast());
            sys::configfs_register_subsystem(top.raw().cast())
        })?;
        Ok(Self(top))
    }
}

impl<S: Subsystem> Drop for Registration<S> {
    fn drop(&mut self) {
        // SAFETY: It is registered.
        unsafe { sys::configfs_unregister_subsystem(self.0.raw().cast()) }
    }
}

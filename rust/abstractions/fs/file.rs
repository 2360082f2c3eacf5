// SPDX-License-Identifier: GPL-2.0

//! Open files whose operations are written in Rust.

use super::{DeviceNumber, Fasync};
use crate::{
    mm::{abandon, Mapping},
    module::INSTANTIATING_MODULE,
};
use core::{any::Any, marker::PhantomData, ptr::NonNull};
use kernel::{
    error::{from_err_ptr, from_result, to_result},
    fs::{file::FileDescriptorReservation, File, LocalFile},
    mm::virt::VmaNew,
    prelude::*,
    sync::{aref::ARef, poll::PollTable, Arc},
    uaccess::{UserSlice, UserSliceWriter},
};
use rrdma_sys as sys;

/// What [`FileOps::poll`] returns.
pub mod poll {
    use rrdma_sys as sys;

    /// A read would not block.
    pub const READABLE: u32 = sys::EPOLLIN | sys::EPOLLRDNORM;
    /// A write would not block.
    pub const WRITABLE: u32 = sys::EPOLLOUT | sys::EPOLLWRNORM;
    /// Nothing more will come.
    pub const HUNG_UP: u32 = sys::EPOLLERR | sys::EPOLLHUP;
}

/// Whether a call on `file` may wait.
pub fn may_block(file: &File) -> bool {
    file.flags() & sys::O_NONBLOCK == 0
}

/// An open file: a stream with no position. It is dropped on the last close.
///
/// It keeps loaded only the module of its [`FileType`], and those that that module is linked to.
pub trait FileOps: Send + Sync + 'static {
    /// Lets [`with_file`] find the concrete type.
    fn as_any(&self) -> &dyn Any;

    /// `read(2)`.
    fn read(&self, _file: &File, _to: UserSliceWriter) -> Result<usize> {
        Err(EINVAL)
    }

    /// `write(2)`.
    fn write(&self, _file: &File, _buffer: UserPtr, _len: usize) -> Result<usize> {
        Err(EINVAL)
    }

    /// `poll(2)`.
    fn poll(&self, _file: &File, _table: PollTable<'_>) -> u32 {
        0
    }

    /// `ioctl(2)`, from 64-bit and 32-bit callers alike.
    fn ioctl(&self, _command: u32, _argument: UserPtr) -> Result {
        Err(ENOTTY)
    }

    /// `mmap(2)`.
    fn mmap(&self, _mapping: Mapping<'_>) -> Result {
        Err(ENODEV)
    }

    /// The list for `SIGIO`, if the file sends it. Asked once, when the file is opened.
    fn fasync(&self) -> Option<Arc<Fasync>> {
        None
    }
}

/// A family of files. An open one keeps loaded the module that registered or made it.
pub trait FileType: 'static {
    /// Opens one of the [`CharDevices`].
    fn open(minor: u32, may_block: bool) -> Result<KBox<dyn FileOps>>;
}

/// What `private_data` points to, in a `KBox`, in every file whose `release` is ours.
struct Private {
    ops: KBox<dyn FileOps>,
    fasync: Option<Arc<Fasync>>,
}

impl Private {
    fn new(ops: KBox<dyn FileOps>) -> Result<KBox<Self>> {
        let fasync = ops.fasync();
        Ok(KBox::new(Self { ops, fasync }, GFP_KERNEL_ACCOUNT)?)
    }

    /// # Safety
    ///
    /// `file` must be one of ours, and stay open for `'a`.
    unsafe fn of<'a>(file: *mut sys::file) -> (&'a Self, &'a File) {
        // SAFETY: By the caller's guarantee. Our files are streams, so they have no position that
        // an `fdget_pos` call could be using.
        unsafe { (&*(*file).private_data.cast(), File::from_raw_file(file)) }
    }
}

struct Operations<T>(PhantomData<T>);

impl<T: FileType> Operations<T> {
    const TABLE: &'static sys::file_operations = &sys::file_operations {
        owner: INSTANTIATING_MODULE,
        open: Some(Self::open),
        release: Some(release),
        read: Some(read),
        write: Some(write),
        poll: Some(poll),
        unlocked_ioctl: Some(ioctl),
        compat_ioctl: sys::compat_ptr_ioctl,
        mmap: Some(mmap),
        fasync: Some(fasync),
        ..pin_init::zeroed()
    };

    /// # Safety
    ///
    /// Only the VFS may call this, as the `open` operation.
    unsafe extern "C" fn open(inode: *mut sys::inode, file: *mut sys::file) -> c_int {
        from_result(|| {
            // SAFETY: The inode and the file are valid for the call.
            let (minor, flags) = unsafe { (sys::iminor(inode), (*file).f_flags) };
            let private = Private::new(T::open(minor, flags & sys::O_NONBLOCK == 0)?)?;
            // SAFETY: Nobody else sees the file yet, and `stream_open` cannot fail.
            unsafe {
                (*file).private_data = KBox::into_raw(private).cast();
                Ok(sys::stream_open(inode, file))
            }
        })
    }
}

/// Its address identifies our files, so there must be exactly one copy.
///
/// # Safety
///
/// Only the VFS may call this, as an operation of one of our files. So too for those below.
#[inline(never)]
unsafe extern "C" fn release(_: *mut sys::inode, file: *mut sys::file) -> c_int {
    // SAFETY: This is the last use of the file, whose private data is a `KBox<Private>`.
    drop(unsafe { KBox::<Private>::from_raw((*file).private_data.cast()) });
    0
}

/// # Safety
///
/// See [`release`].
unsafe extern "C" fn read(file: *mut sys::file, to: *mut c_char, len: usize, _: *mut i64) -> isize {
    // SAFETY: The VFS keeps the file open during the call.
    let (this, file) = unsafe { Private::of(file) };
    let to = UserSlice::new(UserPtr::from_ptr(to.cast()), len).writer();
    from_result(|| Ok(this.ops.read(file, to)? as isize))
}

/// # Safety
///
/// See [`release`].
unsafe extern "C" fn write(
    file: *mut sys::file,
    from: *const c_char,
    len: usize,
    _: *mut i64,
) -> isize {
    // SAFETY: The VFS keeps the file open during the call.
    let (this, file) = unsafe { Private::of(file) };
    let from = UserPtr::from_ptr(from.cast_mut().cast());
    from_result(|| Ok(this.ops.write(file, from, len)? as isize))
}

/// # Safety
///
/// See [`release`].
unsafe extern "C" fn poll(file: *mut sys::file, table: *mut sys::poll_table_struct) -> u32 {
    // SAFETY: The VFS keeps the file open, and the table null or valid, during the call.
    let ((this, file), table) = unsafe { (Private::of(file), PollTable::from_raw(table)) };
    this.ops.poll(file, table)
}

/// # Safety
///
/// See [`release`].
unsafe extern "C" fn ioctl(file: *mut sys::file, command: c_uint, argument: c_ulong) -> c_long {
    // SAFETY: The VFS keeps the file open during the call.
    let (this, _) = unsafe { Private::of(file) };
    from_result(|| {
        this.ops
            .ioctl(command, UserPtr::from_addr(argument))
            .map(|()| 0)
    })
}

/// # Safety
///
/// See [`release`].
unsafe extern "C" fn mmap(file: *mut sys::file, vma: *mut sys::vm_area_struct) -> c_int {
    // SAFETY: The VFS keeps the file open during the call, and is setting the VMA up.
    let ((this, _), vma) = unsafe { (Private::of(file), VmaNew::from_raw(vma)) };
    let result = this.ops.mmap(Mapping(vma)).inspect_err(|_| abandon(vma));
    from_result(|| result.map(|()| 0))
}

/// # Safety
///
/// See [`release`].
unsafe extern "C" fn fasync(fd: c_int, file: *mut sys::file, on: c_int) -> c_int {
    // SAFETY: The VFS keeps the file open during the call.
    let (this, _) = unsafe { Private::of(file) };
    // SAFETY: This is the file's `fasync` operation, and its list never changes.
    (this.fasync.as_ref()).map_or(0, |list| unsafe { list.update(fd, file, on) })
}

/// Runs `visit` on the file behind one of the caller's descriptors. `EBADF` unless it is a `T`.
pub fn with_file<T: FileOps, R>(fd: u32, visit: impl FnOnce(&T) -> R) -> Result<R> {
    let file = LocalFile::fget(fd)?;
    let ops = operations_of(&file).and_then(|ops| ops.as_any().downcast_ref());
    ops.map(visit).ok_or(EBADF)
}

#[inline(never)]
fn operations_of(file: &LocalFile) -> Option<&dyn FileOps> {
    // SAFETY: An open file always has operations.
    let theirs = unsafe { (*(*file.as_ptr()).f_op).release }?;
    // SAFETY: The file is ours, and borrowed for as long as the result.
    (theirs as usize == release as usize).then(|| &*unsafe { Private::of(file.as_ptr()) }.0.ops)
}

/// A range of character device numbers under a major of its own.
///
/// # Invariants
///
/// Minors `0..count` of `major` are registered.
pub struct CharDevices {
    major: u32,
    count: u32,
    name: &'static CStr,
}

impl CharDevices {
    /// Sends every `open` of `count` minors to `T`.
    pub fn register<T: FileType>(name: &'static CStr, count: u32) -> Result<Self> {
        let table = Operations::<T>::TABLE;
        // SAFETY: The name and the table live as long as the module.
        let major = unsafe { sys::__register_chrdev(0, 0, count, name.as_char_ptr(), table) };
        to_result(major)?;
        let major = major.unsigned_abs();
        Ok(Self { major, count, name })
    }

    /// The number of one device.
    pub fn number(&self, minor: u32) -> DeviceNumber {
        // SAFETY: Only computes.
        DeviceNumber(unsafe { sys::mkdev(self.major, minor) })
    }
}

impl Drop for CharDevices {
    fn drop(&mut self) {
        // SAFETY: Exactly this range is registered.
        unsafe { sys::__unregister_chrdev(self.major, 0, self.count, self.name.as_char_ptr()) }
    }
}

/// An anonymous read-only file and the descriptor that it will get, unless this is dropped first.
pub struct PendingFd {
    fd: FileDescriptorReservation,
    file: ARef<File>,
}

impl PendingFd {
    /// Makes the file, and reserves a close-on-exec descriptor.
    pub fn new<T: FileType>(name: &'static CStr, ops: KBox<dyn FileOps>) -> Result<Self> {
        let fd = FileDescriptorReservation::get_unused_fd_flags(sys::O_CLOEXEC)?;
        let private = Private::new(ops)?;
        let data = core::ptr::from_ref(&*private).cast_mut().cast();
        let (table, flags) = (Operations::<T>::TABLE, sys::O_RDONLY as c_int);
        // SAFETY: The name and the table live as long as the module, which the file holds.
        let file = unsafe { sys::anon_inode_getfile(name.as_char_ptr(), table, data, flags) };
        let file = NonNull::new(from_err_ptr(file)?).ok_or(ENOMEM)?;
        // From here on `release` frees the private data.
        KBox::into_raw(private);
        // SAFETY: We own the only reference to the new file.
        let file = unsafe { ARef::from_raw(file.cast()) };
        Ok(Self { fd, file })
    }

    /// The descriptor.
    pub fn number(&self) -> u32 {
        self.fd.reserved_fd()
    }

    /// Gives the file to the calling process.
    pub fn install(self) {
        self.fd.fd_install(self.file);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The calling process.

use kernel::{
    fs::LocalFile,
    prelude::*,
    task::{might_sleep, Kuid},
};
use rrdma_sys as sys;

/// Names a process without keeping it alive.
///
/// # Invariants
///
/// Holds a reference to the `struct pid`.
pub struct ProcessId(*mut sys::pid, UserId);

/// A user, whichever user namespace it is seen from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserId(pub(crate) u32);

// SAFETY: A `struct pid` is reference counted atomically, and its numbers never change.
unsafe impl Send for ProcessId {}
// SAFETY: As above.
unsafe impl Sync for ProcessId {}

impl ProcessId {
    /// The calling process.
    pub fn current() -> Self {
        // SAFETY: The current task's thread group outlives the call.
        let pid = unsafe { sys::get_current_tgid() };
        Self(pid, UserId(Kuid::current_euid().into_raw().val))
    }

    /// The process with this number in the caller's PID namespace. Its user is taken to be the caller's.
    pub fn find(number: u32) -> Option<Self> {
        // SAFETY: Any number can be looked up. The result is null, or a reference of ours.
        let pid = unsafe { sys::find_get_pid(number.try_into().ok()?) };
        (!pid.is_null()).then(|| Self(pid, UserId(Kuid::current_euid().into_raw().val)))
    }

    /// The effective user that it had when this was made.
    pub fn user(&self) -> UserId {
        self.1
    }

    /// Its number in the caller's PID namespace, if it is visible there.
    pub fn number(&self) -> Option<u32> {
        // SAFETY: The `struct pid` is alive.
        let number = unsafe { sys::pid_vnr(self.0) };
        u32::try_from(number).ok().filter(|&number| number != 0)
    }
}

impl PartialEq for ProcessId {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for ProcessId {}

impl Clone for ProcessId {
    fn clone(&self) -> Self {
        // SAFETY: The `struct pid` is alive.
        Self(unsafe { sys::get_pid(self.0) }, self.1)
    }
}

impl Drop for ProcessId {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::put_pid(self.0) }
    }
}

/// Whether the caller still has the very credentials that opened `file`.
///
/// A `write()` that carries pointers must check this, or a privileged program could be tricked
/// into making it, through its standard output for instance.
#[inline]
pub fn opened_by_caller(file: &LocalFile) -> bool {
    // SAFETY: A task can always read its own credentials.
    file.cred().as_ptr() == unsafe { sys::current_cred() }
}

/// A privilege over the whole machine.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Capability {
    /// Configuring and watching the network.
    NetAdmin = sys::CAP_NET_ADMIN,
    /// Sending packets of one's own making.
    NetRaw = sys::CAP_NET_RAW,
    /// Pinning memory beyond the limit.
    IpcLock = sys::CAP_IPC_LOCK,
}

impl Capability {
    /// Whether the caller has it.
    pub fn is_held(self) -> bool {
        // SAFETY: Checks the current task, for a valid capability.
        unsafe { sys::capable(self as c_int) }
    }
}

/// A number that is not zero, and that no other live thread has.
#[inline]
pub fn current_thread() -> usize {
    current!().as_ptr().addr()
}

/// Whether the calling task has been killed, so that nothing is worth waiting for.
pub fn is_killed() -> bool {
    // SAFETY: Reads the current task.
    unsafe { sys::current_is_killed() }
}

/// Makes `rmmod` refuse a module, where its exit would otherwise have to wait.
///
/// # Invariants
///
/// Holds a reference to the module, unless that is null because it is built in.
pub struct ModuleRef(*mut sys::module);

// SAFETY: The reference count is atomic.
unsafe impl Send for ModuleRef {}

impl ModuleRef {
    /// `None` if the module is being unloaded.
    pub fn get(module: &'static ThisModule) -> Option<Self> {
        // SAFETY: The pointer is null or a module's.
        unsafe { sys::try_module_get(module.as_ptr()) }.then(|| Self(module.as_ptr()))
    }
}

impl Drop for ModuleRef {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::module_put(self.0) }
    }
}

/// Runs `modprobe` for an alias, and waits. The caller finds out by itself whether that helped.
pub fn request_module(alias: &CStr) {
    might_sleep();
    // SAFETY: `alias` is a C string, and is not used as a format.
    unsafe { sys::request_module(alias.as_char_ptr()) };
}

/// Whether the caller has `bytes` of its task's stack left. On an interrupt's stack it has.
#[inline]
pub fn has_stack(bytes: usize) -> bool {
    let here = core::mem::MaybeUninit::<u8>::uninit();
    // SAFETY: There is a current task in any context.
    let end = unsafe { sys::current_stack() };
    here.as_ptr().addr().wrapping_sub(end.addr()) >= bytes
}

/// Lets other tasks run in the middle of a long job.
pub fn cond_resched() {
    // SAFETY: No requirements beyond those of any function that may sleep.
    unsafe { sys::cond_resched() }
}

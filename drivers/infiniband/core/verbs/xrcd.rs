// SPDX-License-Identifier: GPL-2.0

//! XRC domains (IBTA annex A14). Processes that open one by the same file share it.
//!
//! Its targets take requests for any of its SRQs, whichever process has made either.

use super::xrc_target::Targets;
use crate::{
    device::Device,
    keys::Domain,
    reasons::{refuse, Because, Limit, VerbResult, Why},
    types::{IdEntry, Owner, UseCount, UseRef},
};
use kernel::{
    fs::file::flags::{O_CREAT, O_EXCL},
    prelude::*,
    rbtree::RBTree,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::fs::FileIdentity;

/// A device's index, and a file's number.
type Name = (u32, usize);

struct Named {
    targets: Arc<Targets>,
    openings: u32,
    _file: FileIdentity,
}

/// The domains that have a file, on all devices.
#[pin_data]
pub(crate) struct XrcdFiles {
    #[pin]
    named: Mutex<RBTree<Name, Named>>,
}

impl XrcdFiles {
    pub(crate) fn new() -> Result<Arc<Self>> {
        Arc::pin_init(
            pin_init!(Self { named <- new_mutex!(RBTree::new()) }),
            GFP_KERNEL,
        )
    }

    /// The errors are those of the C stack.
    fn open(
        self: &Arc<Self>,
        device: &Device,
        fd: i32,
        flags: u32,
    ) -> VerbResult<(Arc<Targets>, Opening)> {
        let _file = FileIdentity::of(fd as u32).because(Why::XrcdBadFile { fd })?;
        let name = (device.index(), _file.number());
        let mut named = self.named.lock();
        let targets = match named.get_mut(&name) {
            Some(_) if flags & O_EXCL != 0 => return refuse(EINVAL, Why::XrcdExists { fd }),
            Some(domain) => {
                domain.openings = domain.openings.saturating_add(1);
                domain.targets.clone()
            }
            None if flags & O_CREAT == 0 => return refuse(EAGAIN, Why::XrcdMissing { fd }),
            None => {
                let targets = Targets::new(device)?;
                let domain = Named {
                    targets: targets.clone(),
                    openings: 1,
                    _file,
                };
                named
                    .try_create_and_insert(name, domain, GFP_KERNEL_ACCOUNT)
                    .or_system()?;
                targets
            }
        };
        Ok((targets, Opening(self.clone(), name)))
    }
}

/// Keeps a domain's name.
struct Opening(Arc<XrcdFiles>, Name);

impl Drop for Opening {
    fn drop(&mut self) {
        let mut named = self.0.named.lock();
        let left = named.get_mut(&self.1).map(|domain| {
            domain.openings = domain.openings.saturating_sub(1);
            domain.openings
        });
        let ended = (left == Some(0)).then(|| named.remove(&self.1));
        // Letting go of a file can wait for its file system.
        drop(named);
        drop(ended);
    }
}

/// One opening of an XRC domain.
pub(crate) struct Xrcd {
    pub(super) targets: Arc<Targets>,
    /// The owner of the targets that are made through it.
    pub(super) home: Arc<Domain>,
    /// Its SRQs, and the targets that are open through it.
    uses: Arc<UseCount>,
    _opening: Option<Opening>,
    entry: IdEntry<()>,
}

impl Xrcd {
    /// Opens the domain of a file, with the flags of `open()`. With -1 for `fd`, it is a new one.
    pub(crate) fn open(
        device: &Device,
        files: &Arc<XrcdFiles>,
        owner: Owner,
        fd: i32,
        flags: u32,
    ) -> VerbResult<Self> {
        if device.attributes().limits.xrcds == 0 {
            return refuse(EOPNOTSUPP, Why::Unsupported);
        }
        let entry = device.admit(Limit::Xrcds, &device.restrack.xrcds, ())?;
        let (targets, _opening) = match fd {
            -1 => (Targets::new(device)?, None),
            _ => files
                .open(device, fd, flags)
                .map(|(targets, opening)| (targets, Some(opening)))?,
        };
        Ok(Self {
            targets,
            home: Domain::new(owner, device.index()).or_system()?,
            uses: Arc::new(UseCount::new(), GFP_KERNEL_ACCOUNT)?,
            _opening,
            entry,
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }

    /// Its number is that of the domain, which all openings share.
    pub(crate) fn use_ref(&self) -> UseRef<UseCount> {
        UseRef::new(&self.uses, self.targets.domain_number())
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.uses.count() > 0
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `/sys/class/infiniband`: a directory for each device.
//!
//! A directory cannot change its namespace, nor a class its mode, so these are made anew. One
//! function compares what is shown with what is true, which also makes up for an earlier failure.

mod files;

use crate::{
    device::{Device, DeviceName, Event},
    registry::{Client, ClientRegistration, Registry},
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    fs::{Class, Directory},
    sync::{Publication, Published},
};

static SYSFS: Published<Sysfs> = Published::new();

pub(super) struct Service {
    _client: ClientRegistration<Sysfs>,
    _sysfs: Publication<Sysfs>,
}

impl Service {
    pub(super) fn new() -> Result<Self> {
        let mut tree = Tree::default();
        tree.update()?;
        let sysfs = Arc::pin_init(pin_init!(Sysfs { tree <- new_mutex!(tree) }), GFP_KERNEL)?;
        Ok(Self {
            _sysfs: SYSFS.publish(sysfs.clone())?,
            _client: ClientRegistration::new(sysfs)?,
        })
    }
}

/// Follows a change of the mode, or reports why an earlier change could not be followed.
pub(super) fn update() -> Result {
    SYSFS.get().ok_or(ENODEV)?.tree.lock().update()
}

/// Says which device a node belongs to.
pub(super) fn add_device_name(node: &mut Directory, device: &Arc<Device>) -> Result {
    let device = device.clone();
    node.file(fmt!("ibdev"), move |text| {
        Ok(text.write_str(device.name().as_str())?)
    })
}

/// A directory, with the name and the id of the namespace that it has.
struct Shown {
    directory: Directory,
    name: DeviceName,
    home: usize,
}

#[derive(Default)]
struct Tree {
    /// A device lacks a directory only after memory ran out.
    devices: KVec<(Arc<Device>, Option<Shown>)>,
    /// With whether it is the class of the exclusive mode.
    class: Option<(Arc<Class>, bool)>,
}

impl Tree {
    fn update(&mut self) -> Result {
        let is_exclusive = Registry::get()?.is_exclusive();
        let is_stale = (self.class.as_ref()).is_some_and(|&(_, mode)| mode != is_exclusive);
        // All that is wrong goes before anything is made, since it may hold a name that is needed.
        for (device, slot) in &mut self.devices {
            slot.take_if(|shown| is_stale || (is_exclusive && shown.home != device.home().id()));
            let name = device.name();
            slot.take_if(|shown| {
                let is_new = core::mem::replace(&mut shown.name, name.clone()) != name;
                is_new && shown.directory.rename(name.as_cstr()).is_err()
            });
        }
        self.class.take_if(|_| is_stale);
        let (class, _) = match &mut self.class {
            Some(class) => class,
            none => none.insert((
                Class::with_names(c"infiniband", is_exclusive)?,
                is_exclusive,
            )),
        };
        for (device, slot) in self.devices.iter_mut().filter(|(_, slot)| slot.is_none()) {
            let (name, home) = (device.name(), device.home());
            let mut directory = files::directory(class, device, (&name, &home))?;
            directory.announce();
            let home = home.id();
            *slot = Some(Shown {
                directory,
                name,
                home,
            });
        }
        Ok(())
    }

    fn remove(&mut self, device: &Device) {
        self.devices
            .retain(|(other, _)| other.index() != device.index());
    }
}

#[pin_data]
struct Sysfs {
    #[pin]
    tree: Mutex<Tree>,
}

impl Client for Sysfs {
    type Data = ();

    fn add(&self, device: &Arc<Device>) -> Result<Option<()>> {
        let mut tree = self.tree.lock();
        tree.devices.push((device.clone(), None), GFP_KERNEL)?;
        tree.update().inspect_err(|_| tree.remove(device)).map(Some)
    }

    fn remove(&self, device: &Device, (): ()) {
        self.tree.lock().remove(device);
    }

    fn event(&self, (): &(), event: Event) {
        if let Event::Renamed | Event::Moved = event {
            if let Err(error) = self.tree.lock().update() {
                pr_warn!("a device lost its sysfs files when it was renamed or moved: {error:?}\n");
            }
        }
    }
}

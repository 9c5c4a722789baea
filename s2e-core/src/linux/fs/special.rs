//! The guest's own `/dev`, `/proc` and `/sys`.

use std::path::Path;
use std::rc::Rc;

use super::host::node_at;
use super::node::{Body, Folder, Handle, Node, Status};
use crate::linux::SYSTEM_FOLDERS;
use crate::linux::identity::RELEASE;
use crate::linux::kernel::{SECOND, START_TIME};

// These numbers belong to no device of the host's: Linux has only twelve bits for a major number.
const DEV: u64 = libc::makedev(0x1000, 1);
pub(in crate::linux) const PROC: u64 = libc::makedev(0x1000, 2);
pub(in crate::linux) const SYS: u64 = libc::makedev(0x1000, 3);
pub(in crate::linux) const PIPES: u64 = libc::makedev(0x1000, 4);

const MOUNTS: &str = "1 1 0:1 / / rw - ext4 /dev/root rw\n2 1 4096:2 / /proc rw - proc proc rw\n\
                      3 1 4096:3 / /sys rw - sysfs sysfs rw";
const FIRST_DESCRIPTOR_INODE: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::linux) enum Device {
    Null,
    Zero,
    Full,
    Random,
    /// `/dev/tty`. The guest has no terminal.
    Terminal,
}

#[derive(Clone, Copy)]
pub(in crate::linux) enum Report {
    Line(&'static str),
    Maps,
    CommandLine,
    Environment,
    Name,
    Status,
    Memory,
    Uptime,
}

/// Makes the nodes of one file system, and numbers them.
struct Maker {
    device: u64,
    made: std::cell::Cell<u64>,
}

impl Maker {
    fn on(device: u64) -> Self {
        Self { device, made: 0.into() }
    }

    fn node(&self, mode: u32, represents: u64, body: Body) -> Handle {
        self.made.set(self.made.get() + 1);
        let status = Status {
            device: self.device,
            inode: self.made.get(),
            links: if mode & libc::S_IFMT == libc::S_IFDIR { 2 } else { 1 },
            mode,
            represents,
            block_size: if self.device == PROC { 1024 } else { 4096 },
            times: [[START_TIME / SECOND, 0]; 3],
            ..Status::default()
        };
        Rc::new(Node { status, body })
    }

    fn folder<'a>(&self, is_partial: bool, entries: impl IntoIterator<Item = (&'a str, Handle)>) -> Handle {
        let entries = entries.into_iter().map(|(name, node)| (name.into(), Some(node))).collect();
        let rights = if self.device == DEV { 0o755 } else { 0o555 };
        self.node(libc::S_IFDIR | rights, 0, Body::Folder(Folder { entries, is_partial, ..Folder::default() }))
    }

    fn partial<const N: usize>(&self, entries: [(&str, Handle); N]) -> Handle {
        self.folder(true, entries)
    }

    fn link(&self, target: &str) -> Handle {
        self.node(libc::S_IFLNK | 0o777, 0, Body::Link(Rc::new(target.as_bytes().into())))
    }

    fn report(&self, report: Report) -> Handle {
        self.node(libc::S_IFREG | 0o444, 0, Body::Report(report))
    }

    fn line(&self, text: &'static str) -> Handle {
        self.report(Report::Line(text))
    }
}

/// The host's root folder, with the guest's own in place of the three special folders.
pub(super) fn root(sysroot: Option<&Path>) -> Handle {
    let mut root = node_at(Path::new("/")).unwrap_or_else(|_| Node::clone(&Maker::on(0).partial([])));
    if let Body::Folder(folder) = &mut root.body {
        for (name, node) in [("dev", dev()), ("proc", proc()), ("sys", sys())] {
            folder.entries.insert(name.into(), Some(node));
        }
        for (sysroot, name) in sysroot.into_iter().flat_map(|sysroot| SYSTEM_FOLDERS.map(|name| (sysroot, name))) {
            folder.entries.insert(name.into(), node_at(&sysroot.join(name)).ok().map(Rc::new));
        }
    }
    Rc::new(root)
}

fn dev() -> Handle {
    let make = Maker::on(DEV);
    let device =
        |major, minor, device| make.node(libc::S_IFCHR | 0o666, libc::makedev(major, minor), Body::Device(device));
    let entries = [
        ("null", device(1, 3, Device::Null)),
        ("zero", device(1, 5, Device::Zero)),
        ("full", device(1, 7, Device::Full)),
        ("random", device(1, 8, Device::Random)),
        ("urandom", device(1, 9, Device::Random)),
        ("tty", device(5, 0, Device::Terminal)),
        ("fd", make.link("/proc/self/fd")),
        ("stdin", make.link("/proc/self/fd/0")),
        ("stdout", make.link("/proc/self/fd/1")),
        ("stderr", make.link("/proc/self/fd/2")),
    ];
    // This one holds ordinary files, and people keep programs and inputs in it.
    let shared_memory = node_at(Path::new("/dev/shm")).ok().map(|node| ("shm", Rc::new(node)));
    make.folder(false, entries.into_iter().chain(shared_memory))
}

fn proc() -> Handle {
    let make = Maker::on(PROC);
    let process = make.partial([
        ("cgroup", make.line("0::/")),
        ("cmdline", make.report(Report::CommandLine)),
        ("comm", make.report(Report::Name)),
        ("cwd", make.node(libc::S_IFLNK | 0o777, 0, Body::FolderLink)),
        ("environ", make.report(Report::Environment)),
        ("exe", make.node(libc::S_IFLNK | 0o777, 0, Body::ProgramLink)),
        ("fd", make.node(libc::S_IFDIR | 0o555, 0, Body::Descriptors)),
        ("loginuid", make.line("4294967295")),
        ("maps", make.report(Report::Maps)),
        ("mountinfo", make.line(MOUNTS)),
        ("mounts", make.line("/dev/root / ext4 rw 0 0\nproc /proc proc rw 0 0\nsysfs /sys sysfs rw 0 0")),
        ("root", make.link("/")),
        ("status", make.report(Report::Status)),
    ]);
    let kernel = make.partial([("ngroups_max", make.line("65536")), ("osrelease", make.line(RELEASE))]);
    let memory = make.partial([("mmap_min_addr", make.line("4096")), ("overcommit_memory", make.line("0"))]);
    let crypto = make.partial([("fips_enabled", make.line("0"))]);
    let entries = [
        ("self", make.node(libc::S_IFLNK | 0o777, 0, Body::OwnProcessLink)),
        ("filesystems", make.line("nodev\tsysfs\nnodev\ttmpfs\nnodev\tproc\nnodev\tpipefs\n\text4")),
        ("loadavg", make.line("0.00 0.00 0.00 1/2 2")),
        ("meminfo", make.report(Report::Memory)),
        ("mounts", make.link("self/mounts")),
        ("sys", make.partial([("crypto", crypto), ("kernel", kernel), ("vm", memory)])),
        ("uptime", make.report(Report::Uptime)),
    ];
    let mut folder: Folder = entries.into_iter().map(|(name, node)| (name.into(), node)).collect();
    folder.is_partial = true;
    make.node(libc::S_IFDIR | 0o555, 0, Body::Processes(Rc::new(folder), process))
}

fn sys() -> Handle {
    let make = Maker::on(SYS);
    let processors = make.partial(["online", "possible", "present"].map(|name| (name, make.line("0"))));
    let devices = make.partial([("system", make.partial([("cpu", processors)]))]);
    // Linux has only these at the top, so any other name is known to be missing.
    let others = ["block", "bus", "class", "dev", "firmware", "hypervisor", "kernel", "module", "power"];
    let others = others.map(|name| (name, make.partial([])));
    make.folder(false, [("devices", devices), ("fs", make.folder(false, []))].into_iter().chain(others))
}

/// The link in `/proc/self/fd` for a descriptor.
pub(in crate::linux) fn descriptor_link(number: i32) -> Handle {
    let make = Maker { device: PROC, made: (FIRST_DESCRIPTOR_INODE + number as u64).into() };
    make.node(libc::S_IFLNK | 0o700, 0, Body::DescriptorLink(number))
}

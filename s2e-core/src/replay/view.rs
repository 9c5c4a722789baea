//! The file system that a confined program sees: the host's, through overlays whose writes go to memory.
//!
//! An overlay gives sockets and FIFOs inodes of their own, so those of the host lead nowhere. The kernel refuses to
//! overlay a folder with mounts below it, so such a folder is rebuilt entry by entry. `/dev` and `/proc` are new, and
//! `/sys` is empty.
//!
//! The work is planned as a list of [`Action`]s, because the process that carries it out must not allocate.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, OsStr};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MountPropagationFlags};
use rustix::{mount, process};

use crate::linux::SYSTEM_FOLDERS;

/// The view is put together in a tmpfs that covers this folder, which every system has and no overlay needs.
const STAGE: &str = "/dev";
const ROOT: &str = "/dev/root";
const SCRATCH_SIZE: &CStr = c"size=512m,nr_inodes=64k";
const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);
const OWN_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];
const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
const DEVICE_LINKS: [(&str, &str); 4] = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];

/// One step towards the view.
#[derive(Debug)]
pub(super) enum Action {
    Stage,
    Folder(CString),
    /// Takes away the right to add names to a folder.
    Seal(CString),
    Link {
        at: CString,
        target: CString,
    },
    /// Shows one host file, read-only.
    Bind {
        source: CString,
        at: CString,
        device: bool,
    },
    Overlay {
        source: CString,
        at: CString,
        options: CString,
    },
    ChangeRoot(CString),
    Enter(CString),
}

impl Action {
    pub(super) fn perform(&self) -> io::Result<()> {
        match self {
            Self::Stage => {
                mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
                // The working folder keeps the host's devices within reach once they are covered.
                process::chdir(STAGE)?;
                mount::mount(c"scratch", STAGE, c"tmpfs", INERT, SCRATCH_SIZE)?;
            }
            Self::Folder(path) => match rustix::fs::mkdir(path, Mode::from(0o755)) {
                Err(Errno::EXIST) => {}
                result => result?,
            },
            Self::Seal(path) => rustix::fs::chmod(path, Mode::from(0o555))?,
            Self::Link { at, target } => rustix::fs::symlink(target, at)?,
            Self::Bind { source, at, device } => {
                rustix::fs::open(at, OFlags::CREATE | OFlags::CLOEXEC, Mode::RUSR)?;
                if mount::mount_bind(source, at).is_ok() {
                    make_read_only(at, *device)?;
                }
            }
            // What cannot be shown stays empty, which confines no less.
            Self::Overlay { source, at, options } => {
                let overlay = || mount::mount(c"host", at, c"overlay", INERT, options.as_c_str());
                if process::chdir(source).is_ok()
                    && let Err(unavailable @ (Errno::NODEV | Errno::PERM)) = overlay()
                {
                    return Err(unavailable.into());
                }
            }
            Self::ChangeRoot(root) => process::chroot(root)?,
            Self::Enter(folder) => process::chdir(folder)?,
        }
        Ok(())
    }
}

/// Completes the view. It comes last, since a path through `/proc/self/fd` would lead to files of the host.
pub(super) fn mount_proc() {
    // A container that masks parts of its own `/proc` forbids a new one, and most programs do without.
    _ = mount::mount(c"proc", c"/proc", c"proc", INERT | MountFlags::RDONLY, None);
}

#[allow(unsafe_code)]
fn make_read_only(mount: &CStr, device: bool) -> io::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | if device { 0 } else { libc::MOUNT_ATTR_NODEV };
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let here = rustix::fs::CWD.as_raw_fd();
    // SAFETY: the kernel only reads the string and the structure, whose size it is told.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, here, mount.as_ptr(), 0, &change, size_of_val(&change)) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Plans a view in which `cwd` is the working folder, and in which `files` can be created.
pub(super) fn plan(cwd: &Path, files: &[PathBuf], sysroot: Option<&Path>) -> io::Result<Vec<Action>> {
    let files: Vec<_> = files.iter().map(|file| resolved(&cwd.join(file))).collect();
    let mut plan =
        Plan { actions: vec![Action::Stage], crowded: crowded_folders()?, files: &files, sysroot, layers: 0 };
    plan.folder(Path::new("/"));
    plan.devices();
    plan.mirror(Path::new("/"));
    plan.system_folders();

    // Nothing can be written below the top of an overlay, past folders that others own. So these get their own, though
    // no link or `rename` can then leave them.
    let parents = files.iter().filter_map(|file| file.ancestors().skip(1).find(|folder| folder.is_dir()));
    let written: BTreeSet<_> = parents.map(Path::to_owned).chain(cwd.canonicalize()).collect();
    for folder in written {
        let is_below_top = |folder: &&Path| folder.parent().is_some_and(|parent| !plan.crowded.contains(parent));
        let is_blocked = !folder.ancestors().take_while(is_below_top).all(is_own);
        if is_blocked && !plan.is_replaced(&folder) {
            plan.overlay(&folder, &folder);
        }
    }

    plan.actions.push(Action::ChangeRoot(c_path(ROOT)));
    plan.actions.extend(folders_down_to(cwd).map(Action::Folder));
    plan.actions.push(Action::Enter(c_path(cwd)));
    Ok(plan.actions)
}

struct Plan<'a> {
    actions: Vec<Action>,
    crowded: BTreeSet<PathBuf>,
    files: &'a [PathBuf],
    sysroot: Option<&'a Path>,
    layers: usize,
}

impl Plan<'_> {
    fn folder(&mut self, path: &Path) {
        self.actions.push(Action::Folder(staged(path)));
    }

    fn devices(&mut self) {
        for folder in OWN_FOLDERS.into_iter().chain(["/dev/shm"]) {
            self.folder(Path::new(folder));
        }
        self.actions.push(Action::Seal(staged(Path::new("/sys"))));
        let at = |name| staged(Path::new("/dev").join(name));
        self.actions.extend(DEVICES.map(|name| Action::Bind { source: c_path(name), at: at(name), device: true }));
        let link = |(name, number)| Action::Link { at: at(name), target: c_path(format!("/proc/self/fd{number}")) };
        self.actions.extend(DEVICE_LINKS.map(link));
    }

    /// Whether the program sees something other than the host's at `path`.
    fn is_replaced(&self, path: &Path) -> bool {
        let system = SYSTEM_FOLDERS.iter().filter(|_| self.sysroot.is_some());
        OWN_FOLDERS.iter().chain(system).any(|folder| path.starts_with(Path::new("/").join(folder)))
    }

    fn system_folders(&mut self) {
        let Some(sysroot) = self.sysroot else { return };
        for (source, at) in SYSTEM_FOLDERS.map(|name| (sysroot.join(name), Path::new("/").join(name))) {
            if let Ok(target) = fs::read_link(&source) {
                self.actions.push(Action::Link { at: staged(at), target: c_path(target) });
            } else if source.is_dir() {
                self.folder(&at);
                self.overlay(&source, &at);
            }
        }
    }

    fn mirror(&mut self, folder: &Path) {
        if !self.crowded.contains(folder) {
            return self.overlay(folder, folder);
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if self.is_replaced(&path) || self.files.contains(&path) {
                continue;
            }
            if kind.is_dir() {
                self.folder(&path);
                if fs::read_dir(&path).map_or(true, |mut entries| entries.next().is_some()) {
                    self.mirror(&path);
                }
            } else if let Ok(target) = fs::read_link(&path) {
                self.actions.push(Action::Link { at: staged(&path), target: c_path(target) });
            } else if path.is_file() {
                self.actions.push(Action::Bind { source: c_path(&path), at: staged(&path), device: false });
            }
        }
    }

    fn overlay(&mut self, source: &Path, folder: &Path) {
        self.layers += 1;
        let [upper, work] = ["upper", "work"].map(|name| format!("{STAGE}/{name}{}", self.layers));
        // Naming the lower folder as `.` avoids the quoting rules of mount options.
        let options = c_path(format!("lowerdir=.,upperdir={upper},workdir={work},userxattr"));
        self.actions.extend([upper, work].map(c_path).map(Action::Folder));
        self.actions.push(Action::Overlay { source: c_path(source), at: staged(folder), options });
    }
}

fn is_own(path: &Path) -> bool {
    let own = (process::geteuid().as_raw(), process::getegid().as_raw());
    fs::metadata(path).is_ok_and(|status| (status.uid(), status.gid()) == own)
}

/// The folders that have a mount somewhere below them.
fn crowded_folders() -> io::Result<BTreeSet<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let points = table.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    let mut folders = BTreeSet::from([PathBuf::from("/")]);
    for point in points {
        folders.extend(Path::new(OsStr::from_bytes(&unescaped(point))).ancestors().skip(1).map(Path::to_owned));
    }
    Ok(folders)
}

/// Undoes the octal escapes of the mount table, such as `\040` for a space.
fn unescaped(field: &[u8]) -> Vec<u8> {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |value, digit| value << 3 | digit & 7));
        bytes.extend_from_slice(rest);
    }
    bytes
}

/// A path with the links among its existing folders followed.
fn resolved(path: &Path) -> PathBuf {
    let through = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().skip(1).find_map(through).unwrap_or_else(|| path.to_owned())
}

/// A folder and those that lead to it, outermost first.
pub(super) fn folders_down_to(folder: &Path) -> impl Iterator<Item = CString> {
    folder.ancestors().filter(|folder| folder.file_name().is_some()).map(c_path).collect::<Vec<_>>().into_iter().rev()
}

fn staged(path: impl AsRef<Path>) -> CString {
    c_path(OsStr::from_bytes(&[ROOT.as_bytes(), path.as_ref().as_os_str().as_bytes()].concat()))
}

/// A path as the kernel takes it. One with a NUL in it becomes the empty path, which names nothing.
pub(super) fn c_path(path: impl AsRef<OsStr>) -> CString {
    CString::new(path.as_ref().as_bytes()).unwrap_or_default()
}

//! Who the guest is, and on how large a machine. Both are as on the host, so that a native replay agrees.

use super::fs::Status;

/// The program is the first child of init, as it is in a confined replay. Rust prints this number in a panic.
pub(super) const PID: i32 = 2;
pub(super) const PARENT_PID: i32 = 1;
/// The version of Linux that the guest is told.
pub(super) const RELEASE: &str = "6.12.0";
pub(crate) const HOST_NAME: &str = "localhost";

pub(super) const READ: u32 = 4;
pub(super) const WRITE: u32 = 2;
pub(super) const EXECUTE: u32 = 1;

pub(super) struct Identity {
    pub user: u32,
    pub group: u32,
    pub groups: Vec<u32>,
    /// Bytes of memory and swap. Linux refuses any one request for more.
    pub memory: u64,
}

impl Identity {
    #[allow(unsafe_code)]
    pub fn of_host() -> Self {
        // SAFETY: `getgroups` gets a buffer of the length that it is told, and `sysinfo` a structure of plain numbers,
        // for which zeros are valid. The other calls take nothing.
        unsafe {
            let mut groups = vec![0; libc::getgroups(0, std::ptr::null_mut()).max(0) as usize];
            let count = libc::getgroups(groups.len() as i32, groups.as_mut_ptr());
            groups.truncate(count.max(0) as usize);
            let mut system: libc::sysinfo = std::mem::zeroed();
            let memory = match libc::sysinfo(&mut system) {
                0 => (system.totalram + system.totalswap) * u64::from(system.mem_unit),
                _ => 16 << 30,
            };
            Self { user: libc::geteuid(), group: libc::getegid(), groups, memory }
        }
    }

    pub fn is_root(&self) -> bool {
        self.user == 0
    }

    pub fn is_in(&self, group: u32) -> bool {
        group == self.group || self.groups.contains(&group)
    }

    pub fn owns(&self, file: &Status) -> bool {
        self.is_root() || self.user == file.user
    }

    /// Whether the mode of `file` grants all the rights in `wanted`.
    pub fn may(&self, wanted: u32, file: &Status) -> bool {
        let granted = if self.is_root() {
            READ | WRITE | u32::from(file.kind() == libc::S_IFDIR || file.mode & 0o111 != 0)
        } else if self.user == file.user {
            file.mode >> 6
        } else if self.is_in(file.group) {
            file.mode >> 3
        } else {
            file.mode
        };
        wanted & !granted == 0
    }
}

//! Input whose length depends on the input. A path learns only as much of a length as it could notice.

use super::Call;
use crate::linux::descriptors::{Notifier, OpenFile};
use crate::linux::failure::Reply;
use crate::linux::fs::{Body, Entry};

impl Call<'_, '_> {
    /// Forks until it is known that a pipe or socket has `wanted` more bytes, or just how many it has.
    #[inline]
    pub(super) fn settle_length(&mut self, file: &OpenFile, wanted: u64) -> Reply<()> {
        let (kernel, body) = (self.kernel(), &file.entry.node().body);
        let open = match *body {
            Body::Pipe(pipe) => kernel.pipes[pipe].open_length(wanted),
            Body::Socket(id) => kernel.network.get(id).inbox.open_length(wanted),
            _ => None,
        };
        let Some((length, needed)) = open else { return Ok(()) };
        if self.branch(&length.uge(needed))? {
            return Ok(());
        }
        let (length, kernel) = (self.pin(&length.into())?, self.kernel_mut());
        match *body {
            Body::Pipe(pipe) => kernel.pipes[pipe].set_length(length),
            Body::Socket(id) => kernel.network_mut().get_mut(id).inbox.set_length(length),
            _ => {}
        }
        Ok(())
    }

    /// Forks until it is known whether the open file with this number, and all that it watches, have any byte.
    pub(super) fn settle_readiness(&mut self, number: usize) -> Reply<()> {
        let file = self.kernel().open_files.get(number).clone();
        match &file.notifier {
            Notifier::Interests(all) => all.iter().try_for_each(|interest| self.settle_readiness(interest.file)),
            _ if file.is_path_only() => Ok(()),
            _ => self.settle_length(&file, 1),
        }
    }

    /// Forks until the size of a file that the guest has found is known.
    pub(super) fn settle_size(&mut self, entry: &Entry) -> Reply<()> {
        let Some(size) = self.kernel().files.open_size(entry.node()).cloned() else { return Ok(()) };
        let size = self.pin(&size.into())?;
        self.kernel_mut().files_mut().settle_size(entry.node(), size)
    }
}

//! S2E's `HostFiles`, on the state's own file layer: it reads what the program could read, and its writes stay in the path.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::rc::Rc;

use s2e_core::Interrupt;
use s2e_core::memory::Bytes;
use s2e_core::plugin::{Events, Host, Plugin, PluginResult, Setup, StateData};
use s2e_core::x86::reg::{RAX, RBX, RCX, RDX};

use super::operands::{Done, Refusal, address, buffer, fixed_text_at, int, size, warned};

const OP: u8 = 0xee;
const MOST_OPEN: u64 = 64;
const LARGEST_WRITTEN: usize = 64 << 20;
const FAILED: u64 = u64::MAX;

/// Carries out the file operations of S2E's guest instruction, which `s2eget` and `s2eput` use.
pub struct HostFiles;

#[derive(Clone)]
enum Open {
    Reading {
        content: Rc<Bytes>,
        position: usize,
    },
    /// The file gets its content when it is closed.
    Writing {
        path: OsString,
        content: Rc<Bytes>,
    },
}

#[derive(Clone, Default)]
struct Descriptors(BTreeMap<u64, Open>);

impl StateData for Descriptors {
    fn merge(&mut self, other: &Self, _: &s2e_core::Term) -> bool {
        self.0.is_empty() && other.0.is_empty()
    }
}

fn table(host: &mut dyn Host) -> &mut BTreeMap<u64, Open> {
    &mut host.data_mut::<Descriptors>().0
}

fn open(host: &mut dyn Host, creates: bool) -> Done<Option<u64>> {
    let start = address(host, RBX)?;
    let path = OsString::from_vec(fixed_text_at(host, start)?);
    let Some(descriptor) = (0..MOST_OPEN).find(|number| !table(host).contains_key(number)) else { return Ok(None) };
    let file = if creates {
        host.write_file(&path, &Bytes::default()).then(|| Open::Writing { path, content: Rc::default() })
    } else {
        host.read_file(&path).map(|content| Open::Reading { content: Rc::new(content), position: 0 })
    };
    Ok(file.map(|file| table(host).insert(descriptor, file)).map(|_| descriptor))
}

fn close(host: &mut dyn Host) -> Done<Option<u64>> {
    let descriptor = int(host, RBX, "descriptor")?;
    Ok(match table(host).remove(&descriptor) {
        Some(Open::Writing { path, content }) => host.write_file(&path, &content).then_some(0),
        other => other.map(|_| 0),
    })
}

fn read(host: &mut dyn Host) -> Done<Option<u64>> {
    let (descriptor, start, most) = (int(host, RBX, "descriptor")?, address(host, RCX)?, size(host, RDX)?);
    let Some(Open::Reading { content, position }) = table(host).get(&descriptor).cloned() else { return Ok(None) };
    let end = content.len().min(position + most);
    host.patch(start, &content.slice(position..end))?;
    table(host).insert(descriptor, Open::Reading { content, position: end });
    Ok(Some((end - position) as u64))
}

fn write(host: &mut dyn Host) -> Done<Option<u64>> {
    let (descriptor, (_, bytes)) = (int(host, RBX, "descriptor")?, buffer(host, RCX, RDX)?);
    let Some(Open::Writing { content, .. }) = table(host).get_mut(&descriptor) else { return Ok(None) };
    if content.len() + bytes.len() > LARGEST_WRITTEN {
        return Err(Refusal::Warning(format!("the file would have more than {LARGEST_WRITTEN} bytes")));
    }
    Rc::make_mut(content).append(&bytes);
    Ok(Some(bytes.len() as u64))
}

impl Plugin for HostFiles {
    fn name(&self) -> &str {
        crate::names::HOST_FILES
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::GUEST_INSTRUCTIONS);
        Ok(())
    }

    fn on_guest_instruction(&mut self, host: &mut dyn Host, [_, op, sub, ..]: [u8; 8]) -> Result<bool, Interrupt> {
        let done = match (op, sub) {
            (OP, 0) => open(host, false),
            (OP, 1) => close(host),
            (OP, 2) => read(host),
            (OP, 3) => open(host, true),
            (OP, 4) => write(host),
            _ => return Ok(false),
        };
        let result = warned(host, op, done)?.flatten().unwrap_or(FAILED);
        host.set_register(RAX, &result.into());
        Ok(true)
    }
}

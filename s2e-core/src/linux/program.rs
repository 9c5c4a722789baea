//! Finding a program on the host and reading it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fmt, fs, io};

use super::elf::Image;
use super::error::{LoadError, LoadProblem};
use super::file_bytes::{self, Version};
use super::module::Module;
use super::reads::{note_read, resolve};
use super::space::Layout;
use super::stand_ins::locate;
use super::sysroot::{host_path, is_replaced};
use crate::x86::Bitness;

/// An x86-64 or i386 Linux program, read and checked. Clones share it.
#[derive(Clone)]
pub struct Program(Rc<Loaded>);

struct Loaded {
    name: OsString,
    /// What a shell would pass to `execve`.
    command: PathBuf,
    module: Module,
    interpreter: Option<(PathBuf, Rc<Image>)>,
    sysroot: Option<PathBuf>,
}

impl Program {
    /// Reads a program and its dynamic loader. A name without a slash is looked up in `PATH`, as a shell does.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let name = path.as_ref();
        Self::read(name, None).map_err(|problem| problem.of(name))
    }

    /// Reads a program from another machine, whose `/usr`, `/lib`, `/etc` and other system folders lie in `sysroot`.
    /// The program sees those in place of the host's.
    pub fn load_with_sysroot(path: impl AsRef<Path>, sysroot: impl AsRef<Path>) -> Result<Self, LoadError> {
        let (name, sysroot) = (path.as_ref(), sysroot.as_ref());
        let folder = sysroot.canonicalize().ok().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| LoadProblem::BadSysroot.of(sysroot))?;
        Self::read(name, Some(folder)).map_err(|problem| problem.of(name))
    }

    fn read(name: &Path, sysroot: Option<PathBuf>) -> Result<Self, LoadProblem> {
        let command = if name.as_os_str().as_bytes().contains(&b'/') { name.into() } else { search_path(name)? };
        let image = read_runnable(&command)?;
        let is_hidden = sysroot.is_some() && command.canonicalize().is_ok_and(|path| is_replaced(&path));
        if is_hidden {
            return Err(LoadProblem::HiddenBySysroot);
        }
        let interpreter = image.interpreter()?.map(|name| {
            let path = Path::new(OsStr::from_bytes(name));
            let loader = host_path(sysroot.as_deref(), path).map_err(unreadable).and_then(|file| read_runnable(&file));
            let loader = loader.and_then(|loader| loader.built_for(image.bitness));
            let loader = loader.map_err(|problem| LoadProblem::Interpreter(problem.of(path).into()))?;
            Ok((path.to_owned(), Rc::new(loader)))
        });
        let path = std::path::absolute(&command).map_err(unreadable)?;
        Ok(Self::assemble(name.into(), command, &path, Rc::new(image), interpreter.transpose()?, sysroot))
    }

    /// The program whose file, at `path`, holds `image`.
    pub(super) fn assemble(
        name: OsString,
        command: PathBuf,
        path: &Path,
        image: Rc<Image>,
        interpreter: Option<(PathBuf, Rc<Image>)>,
        sysroot: Option<PathBuf>,
    ) -> Self {
        let Layout { movable_base, mappings_end, .. } = Layout::of(image.bitness);
        let start = match (image.is_movable(), &interpreter) {
            (false, _) => image.span.start,
            (true, Some(_)) => movable_base & !(image.alignment() - 1),
            (true, None) => (mappings_end - (image.span.end - image.span.start)) & !(image.alignment() - 1),
        };
        let bias = start.wrapping_sub(image.span.start);
        Self(Rc::new(Loaded { name, command, module: Module::new(image, path, bias), interpreter, sysroot }))
    }

    /// The absolute path of its file.
    pub fn path(&self) -> &Path {
        self.module().path()
    }

    /// The name that it was loaded by, which is its usual `argv[0]`.
    pub fn name(&self) -> &OsStr {
        &self.0.name
    }

    /// Its file at the address where it runs.
    pub fn module(&self) -> &Module {
        &self.0.module
    }

    /// The mode that it runs in.
    pub fn bitness(&self) -> Bitness {
        self.module().bitness()
    }

    /// The run-time address of its own first instruction. A dynamic loader runs before that.
    pub fn entry_point(&self) -> u64 {
        self.module().at_run_time(self.module().image.header.e_entry)
    }

    /// The absolute path of the folder that holds its system folders, if they are not the host's.
    pub fn sysroot(&self) -> Option<&Path> {
        self.0.sysroot.as_deref()
    }

    pub(super) fn command(&self) -> &Path {
        &self.0.command
    }

    pub(super) fn interpreter(&self) -> Option<&(PathBuf, Rc<Image>)> {
        self.0.interpreter.as_ref()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.path()).finish()
    }
}

fn search_path(name: &Path) -> Result<PathBuf, LoadProblem> {
    let folders = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let is_command = |path: &PathBuf| {
        fs::metadata(locate(&resolve(path))).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let found = env::split_paths(&folders).map(|folder| folder.join(name)).find(is_command);
    found.ok_or_else(|| {
        if name.is_dir() { LoadProblem::Directory } else { LoadProblem::NotInPath { is_here: name.exists() } }
    })
}

fn unreadable(error: io::Error) -> LoadProblem {
    if error.kind() == io::ErrorKind::NotFound { LoadProblem::Missing } else { LoadProblem::Unreadable(error) }
}

fn read_runnable(path: &Path) -> Result<Image, LoadProblem> {
    let image = read_image(path)?;
    match image.header.e_entry {
        entry if entry != 0 && image.has_code_at(entry) => Ok(image),
        entry if entry != 0 && image.executes_data() && image.segment_at(entry).is_some() => Ok(image),
        0 if image.is_movable() => Err(LoadProblem::NotAProgram("a shared library")),
        _ => Err(LoadProblem::Corrupt("its entry point is not in its code")),
    }
}

/// Checks that the host's file at `path` is a whole x86-64 library.
pub(crate) fn check_library(path: &Path) -> Result<(), LoadProblem> {
    read_image(path)?.built_for(Bitness::Bits64).map(drop)
}

pub(super) fn read_image(path: &Path) -> Result<Image, LoadProblem> {
    let path = resolve(path);
    let source = locate(&path);
    // Opening a pipe or a device could block or have effects, so look first.
    let found = fs::metadata(&source).map_err(unreadable)?;
    if !found.is_file() {
        return Err(if found.is_dir() { LoadProblem::Directory } else { LoadProblem::NotRegular });
    }
    let bytes = fs::File::open(&source).and_then(|file| file_bytes::load(&file, &source, found.len()));
    Image::parse(bytes.inspect(|bytes| note_read(&path, Version::of(&found), Some(bytes))).map_err(unreadable)?)
}

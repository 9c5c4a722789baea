//! The built-in models, and the symbols that they stand for.

mod allocate;
mod compare;
mod copy;
mod crc;
mod numbers;
mod print;
mod read;
mod search;

use crate::call::{Call, Reply};
use crate::concrete::{self, Comparison, comparison, text};
use crate::format::Rest::{Listed, Packed};

/// Which functions of a name get a model, and which calls of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// libc's, when the call comes from outside libc. A symbolic length or pointer would spread through libc's state.
    Outer,
    /// libc's, whoever calls.
    Libc,
    /// That of any module.
    Anywhere,
    /// None but those that the user binds it to.
    Bound,
}

/// What tells that a call reads nothing symbolic.
#[derive(Clone, Copy)]
pub enum IsConcrete {
    /// The arguments at these positions are concrete.
    Arguments(&'static [usize]),
    If(concrete::Test),
}

use IsConcrete::{Arguments, If};
use Scope::{Bound, Libc, Outer};

pub struct Builtin {
    /// What switches it, and what the summary calls it. Variants with other arguments share one name.
    pub name: &'static str,
    pub symbols: &'static [&'static str],
    pub scope: Scope,
    pub is_concrete: IsConcrete,
    pub model: fn(&mut Call) -> Reply,
}

macro_rules! builtins {
    ($($name:ident $scope:ident [$($symbol:ident)*] $is_concrete:expr => $model:expr;)*) => {
        &[$(Builtin {
            name: stringify!($name),
            symbols: &[$(stringify!($symbol)),*],
            scope: $scope,
            is_concrete: $is_concrete,
            model: $model,
        }),*]
    };
}

/// The `_chk` variants of `memcpy`, `memmove`, `mempcpy`, `memset` and `strncpy` only compare two numbers and go on
/// into the plain function, so they need no row.
pub const BUILTINS: &[Builtin] = builtins! {
    strlen Outer [strlen] If(|it, _| text(it, 0, None)) => search::strlen;
    strnlen Outer [strnlen] If(|it, _| text(it, 0, Some(1))) => search::strnlen;
    memchr Outer [memchr] If(concrete::memchr_call) => search::memchr;
    strchr Outer [strchr] If(concrete::strchr) => search::strchr;
    strchrnul Outer [strchrnul] If(concrete::strchr) => search::strchrnul;
    strrchr Outer [strrchr] If(concrete::strrchr) => search::strrchr;
    strstr Outer [strstr] If(concrete::strstr) => search::strstr;
    strspn Outer [strspn] If(|it, _| concrete::run(it, true)) => search::strspn;
    strcspn Outer [strcspn] If(|it, _| concrete::run(it, false)) => search::strcspn;
    strpbrk Outer [strpbrk] If(|it, _| concrete::run(it, false)) => search::strpbrk;

    memcmp Libc [memcmp] If(|it, _| comparison(it, Comparison::Memory, Some(2))) => compare::memcmp;
    strcmp Libc [strcmp] If(|it, _| comparison(it, Comparison::String, None)) => compare::strcmp;
    strncmp Libc [strncmp] If(|it, _| comparison(it, Comparison::String, Some(2))) => compare::strncmp;
    strcasecmp Libc [strcasecmp] If(|it, _| comparison(it, Comparison::Caseless, None)) => compare::strcasecmp;
    strncasecmp Libc [strncasecmp] If(|it, _| comparison(it, Comparison::Caseless, Some(2))) => compare::strncasecmp;

    // The real code does not branch on what it copies, so only a symbolic count needs a model.
    memcpy Libc [memcpy] Arguments(&[2]) => copy::memcpy;
    memmove Libc [memmove] Arguments(&[2]) => copy::memmove;
    mempcpy Libc [mempcpy] Arguments(&[2]) => copy::mempcpy;
    memset Libc [memset] Arguments(&[2]) => copy::memset;
    strcpy Outer [strcpy] If(concrete::strcpy) => |call| copy::strcpy(call, None);
    strcpy Outer [__strcpy_chk] If(concrete::strcpy) => |call| copy::strcpy(call, Some(2));
    stpcpy Outer [stpcpy] If(concrete::strcpy) => |call| copy::stpcpy(call, None);
    stpcpy Outer [__stpcpy_chk] If(concrete::strcpy) => |call| copy::stpcpy(call, Some(2));
    strncpy Outer [strncpy] If(|it, _| it.number(0, 64).and(text(it, 1, Some(2)))) => copy::strncpy;
    strcat Outer [strcat] If(|it, _| concrete::strcat(it, None)) => |call| copy::strcat(call, None, None);
    strcat Outer [__strcat_chk] If(|it, _| concrete::strcat(it, None)) => |call| copy::strcat(call, None, Some(2));
    strncat Outer [strncat] If(|it, _| concrete::strcat(it, Some(2))) => |call| copy::strcat(call, Some(2), None);
    strncat Outer [__strncat_chk] If(|it, _| concrete::strcat(it, Some(2)))
        => |call| copy::strcat(call, Some(2), Some(3));

    atoi Outer [atoi] If(concrete::number) => |call| numbers::atoi(call, 32);
    atol Outer [atol] If(concrete::number) => |call| numbers::atoi(call, call.word_bits());
    atol Outer [atoll] If(concrete::number) => |call| numbers::atoi(call, 64);
    strtol Outer [strtol __isoc23_strtol] If(concrete::number) => |call| numbers::strtol(call, true, call.word_bits());
    strtol Outer [strtoll strtoq strtoimax __isoc23_strtoll __isoc23_strtoimax] If(concrete::number)
        => |call| numbers::strtol(call, true, 64);
    strtoul Outer [strtoul __isoc23_strtoul] If(concrete::number)
        => |call| numbers::strtol(call, false, call.word_bits());
    strtoul Outer [strtoull strtouq strtoumax __isoc23_strtoull __isoc23_strtoumax] If(concrete::number)
        => |call| numbers::strtol(call, false, 64);

    printf Outer [printf] If(|it, libc| print::is_concrete_printf(it, libc, None, 0, Listed))
        => |call| print::printf(call, None, 0, Listed);
    printf Outer [vprintf] If(|it, libc| print::is_concrete_printf(it, libc, None, 0, Packed))
        => |call| print::printf(call, None, 0, Packed);
    printf Outer [__printf_chk] If(|it, libc| print::is_concrete_printf(it, libc, None, 1, Listed))
        => |call| print::printf(call, None, 1, Listed);
    printf Outer [__vprintf_chk] If(|it, libc| print::is_concrete_printf(it, libc, None, 1, Packed))
        => |call| print::printf(call, None, 1, Packed);
    fprintf Outer [fprintf] If(|it, libc| print::is_concrete_printf(it, libc, Some(0), 1, Listed))
        => |call| print::printf(call, Some(0), 1, Listed);
    fprintf Outer [vfprintf] If(|it, libc| print::is_concrete_printf(it, libc, Some(0), 1, Packed))
        => |call| print::printf(call, Some(0), 1, Packed);
    fprintf Outer [__fprintf_chk] If(|it, libc| print::is_concrete_printf(it, libc, Some(0), 2, Listed))
        => |call| print::printf(call, Some(0), 2, Listed);
    fprintf Outer [__vfprintf_chk] If(|it, libc| print::is_concrete_printf(it, libc, Some(0), 2, Packed))
        => |call| print::printf(call, Some(0), 2, Packed);
    sprintf Outer [sprintf] If(|it, _| print::is_concrete_sprintf(it, None, 1, Listed))
        => |call| print::sprintf(call, None, None, 1, Listed);
    sprintf Outer [vsprintf] If(|it, _| print::is_concrete_sprintf(it, None, 1, Packed))
        => |call| print::sprintf(call, None, None, 1, Packed);
    sprintf Outer [__sprintf_chk] If(|it, _| print::is_concrete_sprintf(it, None, 3, Listed))
        => |call| print::sprintf(call, None, Some(2), 3, Listed);
    sprintf Outer [__vsprintf_chk] If(|it, _| print::is_concrete_sprintf(it, None, 3, Packed))
        => |call| print::sprintf(call, None, Some(2), 3, Packed);
    snprintf Outer [snprintf] If(|it, _| print::is_concrete_sprintf(it, Some(1), 2, Listed))
        => |call| print::sprintf(call, Some(1), None, 2, Listed);
    snprintf Outer [vsnprintf] If(|it, _| print::is_concrete_sprintf(it, Some(1), 2, Packed))
        => |call| print::sprintf(call, Some(1), None, 2, Packed);
    snprintf Outer [__snprintf_chk] If(|it, _| print::is_concrete_sprintf(it, Some(1), 4, Listed))
        => |call| print::sprintf(call, Some(1), Some(3), 4, Listed);
    snprintf Outer [__vsnprintf_chk] If(|it, _| print::is_concrete_sprintf(it, Some(1), 4, Packed))
        => |call| print::sprintf(call, Some(1), Some(3), 4, Packed);
    puts Outer [puts] If(|it, libc| print::has_concrete_position(it, libc, None).and(text(it, 0, None))) => print::puts;
    fputs Outer [fputs fputs_unlocked] If(|it, libc| print::has_concrete_position(it, libc, Some(1)).and(text(it, 0, None)))
        => print::fputs;
    putchar Outer [putchar putchar_unlocked] If(|it, libc| print::has_concrete_position(it, libc, None))
        => |call| print::putc(call, None);
    putc Outer [putc fputc putc_unlocked fputc_unlocked] If(|it, libc| print::has_concrete_position(it, libc, Some(1)))
        => |call| print::putc(call, Some(1));
    fwrite Libc [_IO_file_xsputn] If(|it, libc| it.number(2, 64).and(print::has_concrete_position(it, libc, Some(0))))
        => |call| print::put_bytes(call, [0, 1, 2]);
    fwrite Libc [__fwritex] If(|it, libc| it.number(1, 64).and(print::has_concrete_position(it, libc, Some(2))))
        => |call| print::put_bytes(call, [2, 0, 1]);

    fgets Outer [fgets fgets_unlocked] If(|it, _| read::is_concrete_line(it, false)) => |call| read::fgets(call, false);
    fgets Outer [__fgets_chk __fgets_unlocked_chk] If(|it, _| read::is_concrete_line(it, true))
        => |call| read::fgets(call, true);
    sscanf Outer [sscanf __isoc99_sscanf __isoc23_sscanf] If(|it, _| text(it, 0, None))
        => |call| read::sscanf(call, Listed);
    sscanf Outer [vsscanf __isoc99_vsscanf __isoc23_vsscanf] If(|it, _| text(it, 0, None))
        => |call| read::sscanf(call, Packed);
    scanf Outer [scanf __isoc99_scanf __isoc23_scanf] If(|it, libc| read::is_concrete_buffer(it, libc, None))
        => |call| read::fscanf(call, None, Listed);
    scanf Outer [vscanf __isoc99_vscanf __isoc23_vscanf] If(|it, libc| read::is_concrete_buffer(it, libc, None))
        => |call| read::fscanf(call, None, Packed);
    fscanf Outer [fscanf __isoc99_fscanf __isoc23_fscanf] If(|it, libc| read::is_concrete_buffer(it, libc, Some(0)))
        => |call| read::fscanf(call, Some(0), Listed);
    fscanf Outer [vfscanf __isoc99_vfscanf __isoc23_vfscanf] If(|it, libc| read::is_concrete_buffer(it, libc, Some(0)))
        => |call| read::fscanf(call, Some(0), Packed);

    malloc Libc [malloc] Arguments(&[0]) => |call| allocate::resize(call, 0);
    realloc Libc [realloc] Arguments(&[1]) => |call| allocate::resize(call, 1);
    calloc Libc [calloc] Arguments(&[0, 1]) => allocate::calloc;

    crc16 Bound [crc16] If(|it, _| crc::CRC16.is_concrete(it)) => |call| crc::CRC16.model(call);
    crc32 Bound [crc32] If(|it, _| crc::CRC32.is_concrete(it)) => |call| crc::CRC32.model(call);
};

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

use Scope::{Bound, Libc, Outer};

pub struct Builtin {
    /// What switches it, and what the summary calls it. Variants with other arguments share one name.
    pub name: &'static str,
    pub symbols: &'static [&'static str],
    pub scope: Scope,
    pub model: fn(&mut Call) -> Reply,
}

macro_rules! builtins {
    ($($name:ident $scope:ident [$($symbol:ident)*] $model:expr;)*) => {
        &[$(Builtin { name: stringify!($name), symbols: &[$(stringify!($symbol)),*], scope: $scope, model: $model }),*]
    };
}

/// The `_chk` variants of `memcpy`, `memmove`, `mempcpy`, `memset` and `strncpy` only compare two numbers and go on
/// into the plain function, so they need no row.
pub const BUILTINS: &[Builtin] = builtins! {
    strlen Outer [strlen] search::strlen;
    strnlen Outer [strnlen] search::strnlen;
    memchr Outer [memchr] search::memchr;
    strchr Outer [strchr] search::strchr;
    strchrnul Outer [strchrnul] search::strchrnul;
    strrchr Outer [strrchr] search::strrchr;
    strstr Outer [strstr] search::strstr;
    strspn Outer [strspn] search::strspn;
    strcspn Outer [strcspn] search::strcspn;
    strpbrk Outer [strpbrk] search::strpbrk;

    memcmp Libc [memcmp] compare::memcmp;
    strcmp Libc [strcmp] compare::strcmp;
    strncmp Libc [strncmp] compare::strncmp;
    strcasecmp Libc [strcasecmp] compare::strcasecmp;
    strncasecmp Libc [strncasecmp] compare::strncasecmp;

    memcpy Libc [memcpy] copy::memcpy;
    memmove Libc [memmove] copy::memmove;
    mempcpy Libc [mempcpy] copy::mempcpy;
    memset Libc [memset] copy::memset;
    strcpy Outer [strcpy] |call| copy::strcpy(call, None);
    strcpy Outer [__strcpy_chk] |call| copy::strcpy(call, Some(2));
    stpcpy Outer [stpcpy] |call| copy::stpcpy(call, None);
    stpcpy Outer [__stpcpy_chk] |call| copy::stpcpy(call, Some(2));
    strncpy Outer [strncpy] copy::strncpy;
    strcat Outer [strcat] |call| copy::strcat(call, None, None);
    strcat Outer [__strcat_chk] |call| copy::strcat(call, None, Some(2));
    strncat Outer [strncat] |call| copy::strcat(call, Some(2), None);
    strncat Outer [__strncat_chk] |call| copy::strcat(call, Some(2), Some(3));

    atoi Outer [atoi] |call| numbers::atoi(call, 32);
    atol Outer [atol atoll] |call| numbers::atoi(call, 64);
    strtol Outer [strtol strtoll strtoq strtoimax __isoc23_strtol __isoc23_strtoll __isoc23_strtoimax]
        |call| numbers::strtol(call, true);
    strtoul Outer [strtoul strtoull strtouq strtoumax __isoc23_strtoul __isoc23_strtoull __isoc23_strtoumax]
        |call| numbers::strtol(call, false);

    printf Outer [printf] |call| print::printf(call, None, 0, Listed);
    printf Outer [vprintf] |call| print::printf(call, None, 0, Packed);
    printf Outer [__printf_chk] |call| print::printf(call, None, 1, Listed);
    printf Outer [__vprintf_chk] |call| print::printf(call, None, 1, Packed);
    fprintf Outer [fprintf] |call| print::printf(call, Some(0), 1, Listed);
    fprintf Outer [vfprintf] |call| print::printf(call, Some(0), 1, Packed);
    fprintf Outer [__fprintf_chk] |call| print::printf(call, Some(0), 2, Listed);
    fprintf Outer [__vfprintf_chk] |call| print::printf(call, Some(0), 2, Packed);
    sprintf Outer [sprintf] |call| print::sprintf(call, None, None, 1, Listed);
    sprintf Outer [vsprintf] |call| print::sprintf(call, None, None, 1, Packed);
    sprintf Outer [__sprintf_chk] |call| print::sprintf(call, None, Some(2), 3, Listed);
    sprintf Outer [__vsprintf_chk] |call| print::sprintf(call, None, Some(2), 3, Packed);
    snprintf Outer [snprintf] |call| print::sprintf(call, Some(1), None, 2, Listed);
    snprintf Outer [vsnprintf] |call| print::sprintf(call, Some(1), None, 2, Packed);
    snprintf Outer [__snprintf_chk] |call| print::sprintf(call, Some(1), Some(3), 4, Listed);
    snprintf Outer [__vsnprintf_chk] |call| print::sprintf(call, Some(1), Some(3), 4, Packed);
    puts Outer [puts] print::puts;
    fputs Outer [fputs fputs_unlocked] print::fputs;
    putchar Outer [putchar putchar_unlocked] |call| print::putc(call, None);
    putc Outer [putc fputc putc_unlocked fputc_unlocked] |call| print::putc(call, Some(1));
    fwrite Libc [_IO_file_xsputn] |call| print::put_bytes(call, [0, 1, 2]);
    fwrite Libc [__fwritex] |call| print::put_bytes(call, [2, 0, 1]);

    fgets Outer [fgets fgets_unlocked] |call| read::fgets(call, false);
    fgets Outer [__fgets_chk __fgets_unlocked_chk] |call| read::fgets(call, true);
    sscanf Outer [sscanf __isoc99_sscanf __isoc23_sscanf] |call| read::sscanf(call, Listed);
    sscanf Outer [vsscanf __isoc99_vsscanf __isoc23_vsscanf] |call| read::sscanf(call, Packed);
    scanf Outer [scanf __isoc99_scanf __isoc23_scanf] |call| read::fscanf(call, false, Listed);
    scanf Outer [vscanf __isoc99_vscanf __isoc23_vscanf] |call| read::fscanf(call, false, Packed);
    fscanf Outer [fscanf __isoc99_fscanf __isoc23_fscanf] |call| read::fscanf(call, true, Listed);
    fscanf Outer [vfscanf __isoc99_vfscanf __isoc23_vfscanf] |call| read::fscanf(call, true, Packed);

    malloc Libc [malloc] |call| allocate::resize(call, 0);
    realloc Libc [realloc] |call| allocate::resize(call, 1);
    calloc Libc [calloc] allocate::calloc;

    crc16 Bound [crc16] |call| crc::CRC16.model(call);
    crc32 Bound [crc32] |call| crc::CRC32.model(call);
};

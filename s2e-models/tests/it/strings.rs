//! Searches, comparisons, copies and numbers.

use crate::oracle::{Case, FORTIFIED};

#[test]
fn lengths_and_spans() {
    for (name, format) in [("strlen", ""), ("strnlen", ""), ("strchrnul", "")] {
        Case::new(name, format).check();
    }
    for (name, set) in [("strspn", ""), ("strspn", "ab"), ("strcspn", ""), ("strcspn", "B@")] {
        Case::new(name, set).check();
    }
}

#[test]
fn a_search_forks_only_on_whether_it_finds() {
    for (name, format) in
        [("memchr", ""), ("strchr", ""), ("strrchr", ""), ("strstr", ""), ("strstr", "aab"), ("strpbrk", "")]
    {
        Case { most_paths: 2, ..Case::new(name, format) }.check();
    }
}

#[test]
fn comparisons() {
    Case::new("memcmp", "").check();
    for name in ["strcmp", "strncmp", "strcasecmp", "strncasecmp"] {
        Case::new(name, "").check();
        Case::new(name, "aB").check();
    }
}

#[test]
fn copies_write_no_byte_too_many() {
    for name in ["memcpy", "memset", "strcpy", "strncpy", "strncat"] {
        Case::new(name, "").check();
        Case::new(name, "5").check();
    }
    for (name, format) in [("mempcpy", ""), ("stpcpy", ""), ("strcat", "/x")] {
        // musl's mempcpy is a call of its memcpy.
        Case { model: None, ..Case::new(name, format) }.check();
    }
    for offset in ["0", "5"] {
        Case { model: None, ..Case::new("memmove", offset) }.check();
    }
}

#[test]
fn checked_variants_abort_on_one_path() {
    let Some(harness) = &*FORTIFIED else { return };
    for name in ["strcpy", "strcat", "strncat", "memcpy", "sprintf", "snprintf"] {
        let checked = format!("__{name}_chk");
        Case { model: Some(name), most_paths: 3, ..Case::new(&checked, "") }.check_in(harness);
    }
}

const SHORT_NUMBER: &str = r"[ \t\n]{0,2}[-+]?(0|0x|0X|00)?[0-9a-fFz]{0,7}[ x-]?";
const LONG_NUMBER: &str = concat!(
    r" {0,3}[-+]?0{0,4}(214748364[6-9]|429496729[4-7]|922337203685477580[6-9]|1844674407370955161[4-7]|[0-9]{15,23}|(0x)?[78f]f{14,16}|",
    r"(0x)?80{15}|[12]7{20,22}|3w5e11264sgs[e-g])"
);

#[test]
fn numbers() {
    let most_paths = 3;
    for (name, base) in
        [("atoi", ""), ("atol", ""), ("strtol", "10"), ("strtol", "0"), ("strtol", "16"), ("strtoul", "0")]
    {
        Case { text: SHORT_NUMBER, most_paths, ..Case::new(name, base) }.check();
        Case { text: LONG_NUMBER, lengths: (23, 0), most_paths, ..Case::new(name, base) }.check();
        Case { text: LONG_NUMBER, lengths: (34, 0), most_paths, ..Case::new(name, base) }.check();
    }
    for (name, model) in [("atoll", "atol"), ("strtoll", "strtol")] {
        Case { model: Some(model), text: LONG_NUMBER, lengths: (23, 0), ..Case::new(name, "10") }.check();
    }
    for base in ["2", "8", "36"] {
        Case { text: LONG_NUMBER, lengths: (30, 0), ..Case::new("strtoul", base) }.check();
    }
}

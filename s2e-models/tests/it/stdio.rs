//! Formats and streams. The formats and the programs that print are random too.

use crate::oracle::{Case, FORTIFIED, GLIBC, samples};

#[test]
fn printf_formats() {
    let number = |size: &str| format!(r"%[-0+ ]{{0,2}}([1-9]|1[0-9])?(\.[0-9]?)?{size}[diuxXo]");
    let format = format!(r"x?{}(%%)?%-?[1-6]?(\.[0-3])?s{}\|%-?[1-3]?c", number("(h|hh)?"), number("(l|ll|z|j)"));
    for (number, format) in samples(24, proptest::string::string_regex(&format).unwrap()).iter().enumerate() {
        let name = if number % 4 == 0 { "snprintf" } else { "sprintf" };
        Case { most_paths: 2, inputs: 12, ..Case::new(name, format) }.check();
    }
}

#[test]
fn arguments_in_a_list_and_on_the_stack() {
    Case { model: Some("snprintf"), most_paths: 2, ..Case::new("vsnprintf", "%d%d%d%d%*d%u%s%.*s") }.check();
}

#[test]
fn an_odd_format_runs_the_real_code() {
    Case { model: None, most_paths: 40, inputs: 10, ..Case::new("sprintf", "%#hhx") }.check();
}

const FIELDS: &str = r"([ \n]{0,2}([-+]?(0x?)?[0-9a]{0,3}|[a-c,]{1,3}),?){0,3}";

#[test]
fn scanf_formats() {
    let conversion = r"%\*?[1-4]?((hh|h|l)?[du]|s|\[a-c\]|\[\^,\])|%c|%n";
    let format = format!("( ?,?({conversion})){{1,3}} ?");
    for (number, format) in samples(24, proptest::string::string_regex(&format).unwrap()).iter().enumerate() {
        let (name, model, lengths) = match number % 3 {
            0 => ("sscanf", "sscanf", (7, 0)),
            1 => ("vsscanf", "sscanf", (7, 0)),
            _ => ("scanf", "scanf", (0, 5)),
        };
        Case { model: Some(model), lengths, text: FIELDS, most_paths: 60, inputs: 20, ..Case::new(name, format) }
            .check();
    }
}

#[test]
fn scanf_numbers_with_prefixes_and_overflows() {
    for format in ["%x", "%i", "%3lx%o", "%3c%n"] {
        Case { text: FIELDS, lengths: (5, 0), most_paths: 12, ..Case::new("sscanf", format) }.check();
    }
    for format in ["%ld %n", "%lu,", "%d", "%lld"] {
        let text = "-?(214748364[6-9]|429496729[4-7]|922337203685477580[6-9]|1844674407370955161[4-7])[ ,]?";
        Case { text, lengths: (22, 0), most_paths: 5, ..Case::new("sscanf", format) }.check();
    }
}

#[test]
fn a_stream_goes_on_where_the_last_call_stopped() {
    let case =
        |name, format, model| Case { model, lengths: (0, 6), text: FIELDS, most_paths: 40, ..Case::new(name, format) };
    case("scanf twice", "%d", Some("fscanf")).check();
    for count in ["2", "4", "7", "20"] {
        case("fgets", count, Some("fgets")).check();
        case("fgets twice", count, Some("fgets")).check();
    }
}

#[test]
fn a_line_that_goes_on_past_the_buffer_has_a_path_for_each_buffer() {
    for count in ["6", "14", "15", "31"] {
        let case = Case { model: Some("fgets"), ..Case::new("fgets refilled", count) };
        Case { lengths: (0, 16), text: r"([a-z]{0,14}\n){0,2}", most_paths: 120, ..case }.check();
    }
}

fn printing(script: &str, most_paths: usize) -> Case<'_> {
    Case { model: None, lengths: (4, 0), text: r"[a\n]{0,4}", most_paths, inputs: 10, ..Case::new("print", script) }
}

#[test]
fn output_keeps_its_order_and_is_lost_when_the_real_buffer_is() {
    let scripts = proptest::string::string_regex("[LU]?[dspuvkcrewfN]{2,5}w?[XK]?").unwrap();
    for script in samples(30, scripts).iter().map(String::as_str).chain(["Nswsw", "NuX", "BwX", "kBwX", "sow", "dNNwX"])
    {
        printing(script, 400).check();
    }
}

#[test]
fn short_pieces_that_overflow_the_buffer_fork_once_in_glibc() {
    for script in ["NcccsX", "NcccswK", "NccdpwX", "Nccccsw"] {
        GLIBC.iter().for_each(|harness| printing(script, if script.contains('d') { 3 } else { 2 }).check_in(harness));
    }
}

#[test]
fn a_buffer_that_is_small_or_is_changed_while_in_use() {
    for script in ["kfFvkcX", "cLvnX", "cUvX", "SvX", "SvskX", "WX"] {
        printing(script, 400).check();
    }
}

#[test]
fn a_string_that_is_printed_again_and_again_stays_on_one_path() {
    printing(&"kvsu".repeat(12), 1).check();
    // The buffer overflows at another call for each length.
    printing(&format!("N{}X", "v".repeat(12)), 6).check();
}

#[test]
fn a_scan_into_its_own_text_runs_the_real_code() {
    let case = Case::new("sscanf in place", "%s %s");
    Case { model: None, lengths: (3, 0), text: "[ab] ?[ab]", most_paths: 400, inputs: 10, ..case }.check();
}

#[test]
fn later_output_and_the_last_flush_do_not_fork() {
    printing("kdspuvkcrewfdk", 2).check();
    FORTIFIED.iter().for_each(|harness| printing("kdspuvkcrewfdk", 2).check_in(harness));
}

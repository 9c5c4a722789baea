//! The options for function models, and what the summary says of them.

use crate::support::{Shell, program_with};

const LENGTH: &str = "char in[9]; int main(void) { read(0, in, 8); return strlen(in) == 5; }";

#[test]
fn models_are_on_by_default_and_the_summary_names_them() {
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", LENGTH));
    shell.run("--sym-stdin 8", &program).exits(0).says("2 paths").says("Models used: strlen");
    assert_eq!(shell.summary()["plugins"]["models"], serde_json::json!({"strlen": 1}));
    for switch in ["--no-models", "--no-model puts,strlen"] {
        assert!(!shell.run(&format!("--sym-stdin 8 {switch}"), &program).says("9 paths").text().contains("Models"));
    }
}

#[test]
fn a_model_is_bound_to_a_function_of_another_name() {
    let own = "int size(char *s) { int n = 0; while (s[n]) n++; return n; }";
    let (shell, program) =
        (Shell::new(), program_with("cc -O0 -w", &format!("{own}{}", LENGTH.replace("strlen", "size"))));
    shell.run("--sym-stdin 8 --no-models --model strlen=size", &program).exits(0).says("2 paths");
    shell.assert_proved(&["0", "1"]);
}

#[test]
fn a_wrong_name_or_place_is_refused() {
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", LENGTH));
    shell.run("--no-model strlne", &program).exits(2).says("no model called `strlne`").says("strlen, ");
    shell.run("--model strlen", &program).exits(2).says("expected NAME=PLACE");
    shell.run("--model strlen=0x7777777", &program).exits(2).says("0x7777777");
}

//! Input from the network and the environment, input of varying length, and another machine's system folders.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Shell, bytes, program, program_with, reading};

const NETWORK: &str = "
    #include <netinet/in.h>
    #include <sys/epoll.h>
    #include <sys/socket.h>
    struct sockaddr_in address = {AF_INET, 0x5f1b, {0x0100007f}};
    char in[4];
";

#[test]
fn a_forking_server_is_explored_without_a_network() {
    let (shell, server) = (Shell::new(), s2e_examples::compile("server.c").unwrap());
    let ran = shell.run("--sym-socket 0..4", &server).exits(1).says("out of peers").says("--sym-socket");
    ran.says("Crash on 1 path: child process 3 died of SIGFPE in serve").says(r#"socket1: "DIV0""#);
    assert!(shell.outcomes().iter().eq(["out of peers"]));
    let tests = shell.tests();
    let replies: BTreeSet<_> = tests.iter().map(|test| bytes(&test["sockets"][0]["output"])).collect();
    assert!(replies.iter().eq([&b""[..], b"less\n", b"much\n", b"short\n", b"what?\n"]), "{replies:?}");

    let crashed = tests.iter().find(|test| test["child_crash"].is_string()).unwrap();
    assert_eq!(bytes(&crashed["sockets"][0]["input"]), b"DIV0");
    shell.s2e(&format!("show s2e-last {}", crashed["id"])).exits(0).says(r#"socket1: "DIV0""#).says("SIGFPE in serve");
    shell.s2e("replay s2e-last").exits(0).says("no network");

    let (crash, name) =
        (&shell.summary()["crashes"][0], format!("s2e-last/crashes/{:06}", crashed["id"].as_u64().unwrap()));
    assert_eq!([&crash["backtrace"][0]["function"], &crash["backtrace"][1]["function"]], ["serve", "main"]);
    assert_eq!((&crash["in_child"], shell.read(&format!("{name}.socket1"))), (&true.into(), "DIV0".into()));
}

#[test]
fn peers_come_in_order_to_a_client_and_to_a_datagram_server() {
    let body = "int main() {
        int client = socket(AF_INET, SOCK_STREAM, 0), server = socket(AF_INET, SOCK_DGRAM, 0), epoll = epoll_create1(0);
        if (connect(client, (void *)&address, 16)) return 1;
        if (read(client, in, 4) != 2 || in[1] != 'k') return 2;
        struct epoll_event event = {EPOLLIN};
        bind(server, (void *)&address, 16), epoll_ctl(epoll, EPOLL_CTL_ADD, server, &event);
        if (epoll_wait(epoll, &event, 1, 50) == 0) return 3;
        socklen_t size = 16;
        if (recvfrom(server, in, 4, 0, (void *)&address, &size) != 1 || in[0] != 'u') return 4;
        return sendto(server, in, 1, 0, (void *)&address, size) + 41;
    }";
    let (shell, program) = (Shell::new(), program(&format!("{NETWORK}{body}")));
    for (options, outcomes) in [
        ("--sym-stdin 0", &["1"][..]),
        ("--sym-socket-pattern o?", &["2", "3"]),
        ("--sym-socket-pattern o? --sym-socket 1", &["2", "4", "42"]),
    ] {
        shell.run(options, &program).exits(0);
        assert!(shell.outcomes().iter().eq(outcomes), "{options}: {:?}", shell.outcomes());
        assert_eq!(shell.summary()["complete"], true);
    }
    let sockets = &shell.test("42")["sockets"];
    assert_eq!([&sockets[0]["input"], &sockets[1]["output"]].map(bytes), [&b"ok"[..], b"u"]);
}

#[test]
fn a_variable_of_the_environment_can_be_symbolic() {
    let text = r#"int main(int argc, char **argv) {
        char *mode = getenv("MODE");
        return strcmp(mode, "on") == 0 && argv[1][0] == *getenv("Z") ? 42 : strlen(mode);
    }"#;
    let (shell, program) = (Shell::new(), program(text));
    shell.run("--sym-env MODE:3 --env Z=z --env A=a --sym-arg 1", &program).exits(0);
    shell.assert_proved(&["0", "1", "2", "3", "42"]);
    let found = shell.test("42");
    assert_eq!(bytes(&found["env"]["MODE"]), b"on");
    shell.s2e(&format!("show s2e-last {}", found["id"])).exits(0).says(r#"env MODE: "on""#);
}

#[test]
fn the_length_of_stdin_and_of_a_file_can_vary() {
    let (shell, count) = (Shell::new(), reading("return n;"));
    shell.run("--sym-stdin 1..3", &count).exits(0);
    shell.assert_proved(&["1", "2", "3"]);

    // What is never read costs no paths.
    let first_byte = program("int main() { char c; return read(0, &c, 1); }");
    shell.run("--sym-stdin 0..99", &first_byte).exits(0);
    shell.assert_proved(&["0", "1"]);
    assert_eq!(shell.tests().len(), 2);

    let size = r#"int main() { FILE *file = fopen("in", "r"); fseek(file, 0, SEEK_END); return ftell(file); }"#;
    let size = program(size);
    shell.run("--sym-file in:0..2", &size).exits(0);
    shell.assert_proved(&["0", "1", "2"]);

    shell.run("--sym-stdin 3..1", "true").exits(2).says("from 3 to 1");
    shell.run("--sym-file in:0..5000", "true").exits(2).says("1024 lengths");
}

#[test]
fn a_sysroot_supplies_the_loader_the_libraries_and_etc() {
    let (shell, library) =
        (Shell::new(), program_with("cc -shared -fPIC -Wl,-soname,libfar.so", "int far() { return 'k'; }"));
    let linker = format!("cc -w -Wl,--dynamic-linker=/lib/far-loader,-rpath,/lib {}", library.path().display());
    let text = r#"int far(); int main() { return getchar() == far() ? getc(fopen("/etc/far", "r")) : !fopen("/etc/passwd", "r"); }"#;
    let program = program_with(&linker, text);
    shell.run("--sym-stdin 1", &program).exits(2).says("far-loader");

    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let own = |name: &str| maps.split_whitespace().find(|word| word.contains(name)).unwrap();
    ["root/usr/lib", "root/etc"].iter().for_each(|folder| fs::create_dir_all(shell.path(folder)).unwrap());
    for (from, name) in
        [(own("/ld-linux").as_ref(), "loader"), (own("/libc.so").as_ref(), "libc.so.6"), (library.path(), "libfar.so")]
    {
        fs::copy(from, shell.path("root/usr/lib").join(name)).unwrap();
    }
    symlink("usr/lib", shell.path("root/lib")).unwrap();
    symlink("/usr/lib/loader", shell.path("root/usr/lib/far-loader")).unwrap();
    fs::write(shell.path("root/etc/far"), "*").unwrap();
    shell.run("--sym-stdin 1 --sysroot root", &program).exits(0);
    shell.assert_proved(&["1", "42"]);
    shell.run("--sysroot root --find far", &program).exits(0);
    shell.run("--sysroot root", "true").exits(2).says("inside the sysroot");
    shell.run("--sysroot nowhere", &program).exits(2).says("nowhere");
}

#[test]
fn no_file_can_be_made_in_sys() {
    let (shell, program) =
        (Shell::new(), program("#include <errno.h>\nint main() { return creat(\"/sys/new\", 0600) < 0 ? errno : 0; }"));
    shell.run("--sym-stdin 1", &program).exits(0);
    shell.assert_proved(&["13"]);
}

//! Runs on a Temporal server of the test's own. They need `temporal`, `haproxy` and `openssl` in `PATH`.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use s2e_examples::compile_text;

use crate::support::{Ran, Shell, wait_until};
use crate::workers::{Workload, advance, fork_profile, quietly};

/// A process that is killed when this is dropped.
struct Daemon(Child);

impl Daemon {
    fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

struct Server {
    address: String,
    home: Shell,
    _daemon: Daemon,
}

impl Server {
    fn start() -> Self {
        let port = free_port();
        let (home, address) = (Shell::new(), format!("127.0.0.1:{port}"));
        let mut command = Command::new("temporal");
        command.args(format!("server start-dev --headless --ip 127.0.0.1 --port {port}").split(' '));
        command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdout(File::create(home.path("log")).unwrap());
        let mut daemon = Daemon::start(&mut command);
        // It answers before it has finished starting, which can still fail.
        wait_until(|| {
            assert_eq!(daemon.0.try_wait().unwrap(), None, "the server did not start");
            home.read("log").contains(&format!(":{port}"))
        });
        Self { address, home, _daemon: daemon }
    }

    fn option(&self, queue: &str) -> String {
        format!("--cluster {} --task-queue {queue}", self.address)
    }

    fn worker(&self, queue: &str, jobs: usize) -> Daemon {
        Daemon::start(&mut self.home.command(&format!("worker {} -j {jobs}", self.option(queue))))
    }
}

#[test]
fn every_speed_workload_has_the_same_paths_with_1_2_and_8_workers() {
    let server = Server::start();
    let queues = ["one", "two", "eight"];
    let _workers =
        [("one", 1), ("two", 1), ("two", 1), ("eight", 4), ("eight", 4)].map(|(to, jobs)| server.worker(to, jobs));
    for workload in Workload::all() {
        let expected = workload.expected();
        for queue in queues {
            // A limit leaves units to deal out, which these runs are too short to make by themselves.
            let shell = Shell::new();
            shell.run(&format!("-j 1 --max-paths 1 {}", workload.input), &workload.program).exits(0);
            shell.s2e(&format!("resume s2e-last --timeout 300 -j 8 {}", server.option(queue))).exits(0);
            assert!(workload.signatures(&shell) == expected, "{} with {queue}", workload.program.path().display());
            assert!(shell.summary()["workers"]["hand_overs"].as_u64() > Some(0));
        }
    }
}

#[test]
fn machines_come_and_are_killed_at_any_time_and_so_is_the_run() {
    let (server, shell, workload) = (Server::start(), Shell::new(), Workload::new("branches", 17));
    let (mut random, options) = (fastrand::Rng::with_seed(3), format!("{} -j 4", server.option("all")));
    let mut run = workload.spawn(&shell, &format!("{options} --trace"));
    let mut workers = [(); 2].map(|()| server.worker("all", 1));
    for round in 0..4 {
        if advance(&shell, &mut run, &mut random) {
            workers[round % 2] = server.worker("all", 1);
        }
        if round == 1 {
            run.kill().and_then(|()| run.wait()).unwrap();
            run = quietly(&mut shell.command(&format!("resume s2e-last --timeout 300 {options}")));
        }
    }
    Ran(run.wait_with_output().unwrap()).exits(0);
    workload.assert_each_once(&shell, 1 << 17);
    assert_eq!(crate::workers::forks_in(&fork_profile(&shell)), (1 << 17) - 1);
}

#[test]
fn a_machine_gets_what_it_lacks_from_the_shared_folder() {
    let (server, shell) = (Server::start(), Shell::new());
    let library = |value| compile_text("cc -shared -fPIC", &format!("int f() {{ return {value}; }}")).unwrap();
    let install = |file: s2e_examples::Compiled, name| fs::copy(file.path(), shell.path(name)).unwrap();
    for folder in ["own/bin", "own/lib", "other/lib"] {
        fs::create_dir_all(shell.path(folder)).unwrap();
    }
    install(library(1), "own/lib/libf.so.1");
    std::os::unix::fs::symlink("libf.so.1", shell.path("own/lib/libf.so")).unwrap();
    fs::write(shell.path("own/late"), [2]).unwrap();
    install(library(7), "other/lib/libf.so");
    fs::write(shell.path("other/extra"), "").unwrap();
    let source = r#"#include <fcntl.h>
        #include <unistd.h>
        int f(); int main() { char c; read(0, &c, 1);
            if (c == 'a') return f();
            if (c == 'b') return read(open("own/late", 0), &c, 1), c;
            return open("own/extra", 0) < 0 ? 3 : 8; }"#;
    install(
        compile_text(&format!("cc {}", shell.path("own/lib/libf.so").display()), source).unwrap(),
        "own/bin/program",
    );

    // It has no program, another library, no data file, and a file that the run's machine has not.
    let script = format!(r#"mount --bind other own; exec "$S2E" worker -j 1 {}"#, server.option("all"));
    let _worker = Daemon::start(&mut shell.with_mounts(&script));
    shell.run(&format!("--sym-stdin 1 {}", server.option("all")), "own/bin/program").exits(0);
    shell.assert_proved(&["1", "2", "3"]);
    assert_eq!(shell.summary()["workers"]["died"], 0);
}

/// Stands before a server as a hosted one does: it wants TLS, a client's certificate and an API key.
struct Gate {
    home: Shell,
    port: u16,
}

impl Gate {
    fn new(server: &Server) -> Self {
        let (home, port) = (Shell::new(), free_port());
        let request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        for (name, more) in [("ca", ""), ("stranger", ""), ("server", signed), ("client", signed)] {
            let arguments = format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
            Ran::of(Command::new("openssl").args(arguments.split_whitespace()).current_dir(home.path(""))).exits(0);
        }
        fs::write(home.path("both.pem"), home.read("server.pem") + &home.read("server.key")).unwrap();
        let settings = format!(
            r#"global
                maxconn 64
            listen gate
                mode http
                timeout connect 1m
                timeout client 5m
                timeout server 5m
                bind 127.0.0.1:{port} ssl crt both.pem ca-file ca.pem verify required alpn h2
                http-request deny deny_status 401 unless {{ req.hdr(authorization) -m str "Bearer secret" }}
                server temporal {} proto h2
"#,
            server.address
        );
        fs::write(home.path("settings"), settings).unwrap();
        Self { home, port }
    }

    fn open(&self) -> Daemon {
        let daemon = Daemon::start(Command::new("haproxy").args(["-f", "settings"]).current_dir(self.home.path("")));
        wait_until(|| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        daemon
    }

    /// `s2e` with all that it takes to get through.
    fn command(&self, shell: &Shell, arguments: &str) -> Command {
        let mut command = shell.command(&format!("{arguments} --cluster 127.0.0.1:{}", self.port));
        let files = [("SERVER_CA_CERT", "ca.pem"), ("CLIENT_CERT", "client.pem"), ("CLIENT_KEY", "client.key")];
        command.envs(files.map(|(role, file)| (format!("TEMPORAL_TLS_{role}_PATH"), self.home.path(file))));
        command.env("TEMPORAL_API_KEY", "secret");
        command
    }
}

#[test]
fn a_run_with_tls_and_a_key_waits_out_an_outage_and_blames_no_work() {
    let (server, shell, workload) = (Server::start(), Shell::new(), Workload::new("branches", 8));
    let gate = Gate::new(&server);
    let open = gate.open();
    shell.run(&format!("--max-paths 1 {}", workload.input), &workload.program).exits(0);
    let resume = || gate.command(&shell, "resume s2e-last --timeout 300");
    let stranger = gate.home.path("stranger.pem");
    Ran::of(resume().env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", stranger)).exits(2).says("certificate");
    Ran::of(resume().env("TEMPORAL_API_KEY", "wrong")).exits(2).says("401");
    Ran::of(resume().env("TEMPORAL_NAMESPACE", "nowhere")).exits(2).says("Temporal refuses");

    let mut run = Daemon::start(resume().stderr(File::create(shell.path("log")).unwrap()));
    wait_until(|| shell.read("log").contains("The work goes to"));
    drop(open);
    wait_until(|| shell.read("log").contains("Temporal is out of reach"));
    let _open = gate.open();
    let _worker = Daemon::start(&mut gate.command(&server.home, "worker -j 2"));
    assert!(run.0.wait().unwrap().success(), "{}", shell.read("log"));
    workload.assert_each_once(&shell, 1 << 8);
    assert_eq!(shell.summary()["workers"]["died"], 0);
}

//! Runs on a Temporal server of the test's own. They need `temporal` in `PATH`.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};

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

struct Server {
    address: String,
    home: Shell,
    _daemon: Daemon,
}

impl Server {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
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
fn a_machine_with_another_program_leaves_the_work_to_others() {
    let (server, shell, workload) = (Server::start(), Shell::new(), Workload::new("branches", 8));
    let run = workload.spawn(&shell, &server.option("all"));
    wait_until(|| fs::read_dir(shell.path("s2e-out-0/checkpoint")).is_ok());
    let original = fs::read(&workload.program).unwrap();
    fs::write(&workload.program, [&original[..], &[0]].concat()).unwrap();
    server.home.s2e(&format!("worker {}", server.option("all"))).exits(2).says("branches has changed");

    fs::write(&workload.program, original).unwrap();
    let _worker = server.worker("all", 1);
    Ran(run.wait_with_output().unwrap()).exits(0);
    workload.assert_each_once(&shell, 1 << 8);
}

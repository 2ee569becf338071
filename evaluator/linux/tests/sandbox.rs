//! Each attempt runs in a process of its own, since a forbidden call kills it.

use std::{
    env,
    fs::File,
    io::Write,
    net::UdpSocket,
    os::{
        fd::AsRawFd,
        unix::{fs::FileExt, process::ExitStatusExt},
    },
    process::{self, Command, ExitStatus},
    sync::mpsc,
};

fn attempt(name: &str) {
    hushgate_linux::forbid_core_dumps();
    let [socket, other_socket] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [store, other_file] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let (own_address, workers) =
        (socket.local_addr().unwrap(), hushgate_linux::Workers::for_computing(1).unwrap());
    hushgate_linux::confine(socket.as_raw_fd(), store.as_raw_fd()).unwrap();
    let on_worker = |task: fn()| {
        let (sender, done) = mpsc::channel();
        workers.run(Box::new(move || {
            task();
            sender.send(()).unwrap();
        }));
        done.recv().unwrap();
    };
    match name {
        "the narrow interface" => {
            store.write_all_at(&[1; 4096], 0).unwrap();
            store.read_exact_at(&mut [0; 4096], 0).unwrap();
            store.sync_data().unwrap();
            socket.send_to(&hushgate_link::random_bytes::<8>(), own_address).unwrap();
            socket.recv_from(&mut [0; 8]).unwrap();
            on_worker(|| drop(std::hint::black_box(vec![1_u8; 50 << 20])));
        }
        "open a file" => drop(File::open("/dev/null")),
        "open a file on a worker" => on_worker(|| drop(File::open("/dev/null"))),
        "read another file" => drop(other_file.read_at(&mut [0], 0)),
        "write another file" => drop(other_file.write_at(&[0], 0)),
        "log" => drop(std::io::stderr().write(b"secret")),
        "open a socket" => drop(UdpSocket::bind("127.0.0.1:0")),
        "send on another socket" => drop(other_socket.send_to(&[0], own_address)),
        "start a program" => drop(Command::new("true").status()),
        _ => unreachable!(),
    }
    process::exit(0);
}

fn outcome(name: &str) -> ExitStatus {
    Command::new(env::current_exe().unwrap()).env("ATTEMPT", name).output().unwrap().status
}

#[test]
fn only_the_narrow_interface_is_left() {
    if let Ok(name) = env::var("ATTEMPT") {
        attempt(&name);
    }
    assert!(outcome("the narrow interface").success());
    for name in [
        "open a file",
        "open a file on a worker",
        "read another file",
        "write another file",
        "log",
        "open a socket",
        "send on another socket",
        "start a program",
    ] {
        assert_eq!(outcome(name).signal(), Some(libc::SIGSYS), "{name}");
    }
}

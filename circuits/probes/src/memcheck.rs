//! Finds secret-dependent branches and addresses in compiled code.
//!
//! Valgrind's memcheck follows undefined bits through every instruction, and reports when one
//! decides a jump or an address. So a secret is marked as undefined, and each report is a leak.

use std::process::Command;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const COUNT_ERRORS: usize = 0x1201;
const MAKE_UNDEFINED: usize = 0x4d43_0001;
const MAKE_DEFINED: usize = 0x4d43_0002;
const GET_VALIDITY_BITS: usize = 0x4d43_0008;

/// Starts the calling `#[test]` again under valgrind, where it runs `body`, and fails if that does.
pub fn under_valgrind(body: impl FnOnce()) {
    under_valgrind_with(&[], body);
}

pub fn under_valgrind_with(options: &[&str], body: impl FnOnce()) {
    if request(RUNNING_ON_VALGRIND, [0; 3]) != 0 {
        return body();
    }
    let thread = std::thread::current();
    let output = Command::new("valgrind")
        .args(["--quiet", "--error-limit=no"])
        .args(options)
        .env("RUST_BACKTRACE", "0")
        .arg(std::env::current_exe().expect("the test program has a path"))
        .args(["--exact", thread.name().expect("a test's thread is named after it")])
        .output()
        .expect("valgrind is installed");
    let [report, leaks] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}\n{leaks}");
}

/// How many times `work` let a secret decide a branch or an address.
pub fn leaks_in(work: impl FnOnce()) -> usize {
    assert_ne!(request(RUNNING_ON_VALGRIND, [0; 3]), 0, "this must run inside `under_valgrind`");
    let before = request(COUNT_ERRORS, [0; 3]);
    work();
    request(COUNT_ERRORS, [0; 3]) - before
}

pub fn mark_secret(bytes: &[u8]) {
    request(MAKE_UNDEFINED, [bytes.as_ptr() as usize, bytes.len(), 0]);
}

pub fn mark_public(bytes: &[u8]) {
    request(MAKE_DEFINED, [bytes.as_ptr() as usize, bytes.len(), 0]);
}

/// How many of the bytes may derive from a secret.
pub fn secret_bytes(bytes: &[u8]) -> usize {
    let mut marks = vec![0_u8; bytes.len()];
    request(GET_VALIDITY_BITS, [bytes.as_ptr() as usize, marks.as_mut_ptr() as usize, bytes.len()]);
    marks.iter().filter(|&&mark| mark != 0).count()
}

/// Valgrind's client request: rotations that add up to nothing, then an idle exchange.
#[allow(unsafe_code)]
fn request(code: usize, [first, second, third]: [usize; 3]) -> usize {
    let (arguments, mut answer) = ([code, first, second, third, 0, 0], 0);
    // SAFETY: a processor ignores this, and valgrind writes only where the callers above ask.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") answer,
        );
    }
    answer
}

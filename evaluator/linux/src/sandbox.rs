//! Holds the evaluator to the narrow host interface, with seccomp.

use std::{collections::BTreeMap, io, os::fd::RawFd};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

const ON_THE_SOCKET: [i64; 2] = [libc::SYS_sendto, libc::SYS_recvfrom];
const ON_THE_STORE: [i64; 3] = [libc::SYS_pread64, libc::SYS_pwrite64, libc::SYS_fdatasync];
const ANYWHERE: [i64; 18] = [
    // Waiting, for the clock or for a worker.
    libc::SYS_ppoll,
    libc::SYS_futex,
    libc::SYS_sched_yield,
    libc::SYS_restart_syscall,
    // Memory.
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_munmap,
    // Randomness and time.
    libc::SYS_getrandom,
    libc::SYS_clock_gettime,
    // Ending.
    libc::SYS_close,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// From here on, any other call by any thread kills the process.
pub fn confine(socket: RawFd, store: RawFd) -> io::Result<()> {
    let program = compile(socket, store).map_err(io::Error::other)?;
    seccompiler::apply_filter_all_threads(&program).map_err(io::Error::other)
}

fn compile(socket: RawFd, store: RawFd) -> Result<BpfProgram, seccompiler::BackendError> {
    let mut rules: BTreeMap<_, _> = ANYWHERE.into_iter().map(|call| (call, Vec::new())).collect();
    for (calls, descriptor) in [(ON_THE_SOCKET.as_slice(), socket), (&ON_THE_STORE, store)] {
        let is_it =
            SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, descriptor as u64)?;
        let rule = SeccompRule::new(vec![is_it])?;
        rules.extend(calls.iter().map(|&call| (call, vec![rule.clone()])));
    }
    SeccompFilter::new(rules, SeccompAction::KillProcess, SeccompAction::Allow, TargetArch::x86_64)?
        .try_into()
}

//! The system-call filter for bubblewrap, as a classic BPF program.
//!
//! The filter refuses what reaches past the namespaces, and the parts of the kernel that are attacked most and that
//! tests need least. `ptrace`, `seccomp` and `personality` stay, because debuggers, browsers and sanitizers use them.
//!
//! The libraries that compile such filters without a C dependency know one architecture at a time, and kill a 32-bit
//! program on a 64-bit kernel. So the few instructions are put together here.

const EPERM: u32 = 1;
const ENOSYS: u32 = 38;
const EAFNOSUPPORT: u32 = 97;

/// The kernel's names for x86-64, i386, arm64, arm and riscv64, each with its column in the tables below.
const ARCHITECTURES: [(u32, usize); 5] =
    [(0xC000_003E, 0), (I386, 1), (0xC000_00B7, 2), (0x4000_0028, 3), (0xC000_00F3, 2)];
const I386: u32 = 0x4000_0003;

/// These calls fail as on a kernel that was built without them, so that programs fall back on another way.
const ABSENT: [[u32; 4]; 15] = [
    // The kernel's keyring holds the user's keys, and no namespace hides it.
    [248, 286, 217, 309], // add_key
    [249, 287, 218, 310], // request_key
    [250, 288, 219, 311], // keyctl
    // With io_uring, a program could make a socket unseen by this filter.
    [425, 425, 425, 425], // io_uring_setup
    [321, 357, 280, 386], // bpf
    [298, 336, 241, 364], // perf_event_open
    [323, 374, 282, 388], // userfaultfd
    [304, 342, 265, 371], // open_by_handle_at
    [103, 103, 116, 103], // syslog
    [246, 283, 104, 347], // kexec_load
    [175, 128, 105, 128], // init_module
    [313, 350, 273, 379], // finit_module
    [176, 129, 106, 129], // delete_module
    [163, 51, 89, 51],    // acct
    [167, 87, 224, 87],   // swapon
];
const IOCTL: [u32; 4] = [16, 54, 29, 54];
const SOCKET: [u32; 4] = [41, 359, 198, 281];
/// i386 has a second way to make a socket, whose arguments a filter cannot read.
const SOCKETCALL: u32 = 102;
const SYS_SOCKET: u32 = 1;
/// These requests type into a terminal.
const TIOCSTI: u32 = 0x5412;
const TIOCLINUX: u32 = 0x541C;
/// Such a socket reaches the host of a virtual machine, from any network namespace.
const AF_VSOCK: u32 = 40;
/// Calls from this number up are x32's, which would get past the numbers above.
const X32: u32 = 0x4000_0000;

/// Offsets in the kernel's `seccomp_data`. An argument's lower half comes first on all these architectures.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const SECOND_ARGUMENT: u32 = 24;

const LOAD: u16 = 0x20;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7FFF_0000;
const FAIL_WITH: u32 = 0x0005_0000;

type Instruction = [u8; 8];

/// The filter's program, or `None` on an architecture whose numbers are not known here.
pub(crate) fn filter() -> Option<Vec<u8>> {
    if !["x86_64", "x86", "aarch64", "arm", "riscv64"].contains(&std::env::consts::ARCH) {
        return None;
    }
    let mut program = vec![plain(LOAD, ARCHITECTURE)];
    for (architecture, column) in ARCHITECTURES {
        program.extend(when(JUMP_IF_EQUAL, architecture, &rules(architecture, column)));
    }
    program.push(fail(ENOSYS));
    Some(program.concat())
}

fn rules(architecture: u32, column: usize) -> Vec<Instruction> {
    let mut rules = vec![plain(LOAD, NUMBER)];
    rules.extend(when(JUMP_IF_AT_LEAST, X32, &[fail(ENOSYS)]));
    for numbers in ABSENT {
        rules.extend(when(JUMP_IF_EQUAL, numbers[column], &[fail(ENOSYS)]));
    }
    rules.extend(refuse_values(IOCTL[column], SECOND_ARGUMENT, &[TIOCSTI, TIOCLINUX], EPERM));
    rules.extend(refuse_values(SOCKET[column], FIRST_ARGUMENT, &[AF_VSOCK], EAFNOSUPPORT));
    if architecture == I386 {
        rules.extend(refuse_values(SOCKETCALL, FIRST_ARGUMENT, &[SYS_SOCKET], ENOSYS));
    }
    rules.push(plain(RETURN, ALLOW));
    rules
}

fn refuse_values(call: u32, argument: u32, values: &[u32], error: u32) -> Vec<Instruction> {
    let mut body = vec![plain(LOAD, argument)];
    for value in values {
        body.extend(when(JUMP_IF_EQUAL, *value, &[fail(error)]));
    }
    body.push(plain(RETURN, ALLOW));
    when(JUMP_IF_EQUAL, call, &body)
}

/// Runs `body`, which must end by returning, if the loaded word passes the test.
fn when(test: u16, value: u32, body: &[Instruction]) -> Vec<Instruction> {
    let mut jump = plain(test, value);
    jump[3] = u8::try_from(body.len()).expect("the tables above make no body of 256 instructions");
    [&[jump], body].concat()
}

fn fail(error: u32) -> Instruction {
    plain(RETURN, FAIL_WITH | error)
}

/// The kernel's `sock_filter`: a code, how far to jump if a test passes, how far if it fails, and a value.
fn plain(code: u16, value: u32) -> Instruction {
    let mut instruction = [0; 8];
    instruction[..2].copy_from_slice(&code.to_ne_bytes());
    instruction[4..].copy_from_slice(&value.to_ne_bytes());
    instruction
}

"""Seccomp filters, installed as programs do it."""

import ctypes as c
import platform
import struct

from hazards.calls import checked, libc

ALLOW, KILL, KILL_THREAD, TRAP, EPERM = 0x7fff0000, 0x80000000, 0, 0x30000, 0x50001

NUMBERS = {
    "x86_64": dict(read=0, write=1, close=3, socket=41, connect=42, sendmsg=46, getsockopt=55,
                   clone=56, exit=60, kill=62, getppid=110, prctl=157, mount=165, exit_group=231,
                   openat=257, seccomp=317, clone3=435, epoll_pwait2=441, accept4=288, sendto=44,
                   process_vm_readv=310, pidfd_getfd=438),
    "aarch64": dict(read=63, write=64, close=57, socket=198, connect=203, sendmsg=211,
                    getsockopt=209, clone=220, exit=93, kill=129, getppid=173, prctl=167, mount=40,
                    exit_group=94, openat=56, seccomp=277, clone3=435, epoll_pwait2=441,
                    accept4=242, sendto=206, process_vm_readv=270, pidfd_getfd=438),
}[platform.machine()]


def install(actions, otherwise=ALLOW, through="prctl"):
    """`actions` maps the names of system calls to what the filter does with them."""
    steps = [(0x20, 0, 0, 0)]
    for name, action in actions.items():
        steps += [(0x15, 0, 1, NUMBERS[name]), (0x06, 0, 0, action)]
    steps.append((0x06, 0, 0, otherwise))
    code = c.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), c.addressof(code))
    checked(libc.prctl(38, 1, 0, 0, 0))  # PR_SET_NO_NEW_PRIVS
    if through == "prctl":
        checked(libc.prctl(22, 2, program, 0, 0))
    else:
        checked(libc.syscall(NUMBERS["seccomp"], 1, 1, program))  # for all threads

"""Makes chosen system calls of one child process fail, as a container's seccomp profile does."""

import ctypes
import errno
import platform
import struct
import unittest

NUMBERS = {"pwrite64": 18, "fsync": 74, "fdatasync": 75, "ftruncate": 77, "rename": 82, "io_uring_setup": 425}
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SECCOMP_RET_ERRNO, SECCOMP_RET_ALLOW = 0x00050000, 0x7fff0000
PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PR_SET_NO_NEW_PRIVS = 22, 2, 38


def without_io_uring(**errors):
    """A preexec_fn that forbids io_uring, and makes each named call fail with its errno."""
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("the system calls' numbers are those of x86-64")
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for name, error in {"io_uring_setup": errno.EPERM, **errors}.items():
        steps += [(JUMP_IF_EQUAL, 0, 1, NUMBERS[name]), (RETURN, 0, 0, SECCOMP_RET_ERRNO | error)]
    steps.append((RETURN, 0, 0, SECCOMP_RET_ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl

    def install():
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        assert prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program) == 0
    return install

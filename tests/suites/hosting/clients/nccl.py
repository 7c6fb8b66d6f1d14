"""Calls the NCCL library that the argument names. With no GPU, each call opens its range and fails."""

import ctypes
import sys

nccl = ctypes.CDLL(sys.argv[1])
communicator = ctypes.c_void_p()
assert nccl.ncclCommInitAll(ctypes.byref(communicator), -1, None) != 0
for _ in range(2):
    assert nccl.ncclAllReduce(None, None, 1, 0, 0, None, None) != 0

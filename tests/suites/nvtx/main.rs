//! The NVTX backend, under a stand-in tool and under the real Nsight Systems.

#![cfg(all(target_os = "linux", not(feature = "disable")))]

mod real;
mod stand_in;

const PROGRAM: &str = env!("CARGO_BIN_EXE_nvtx");

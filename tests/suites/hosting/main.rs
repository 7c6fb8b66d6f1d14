//! `annotate-nvtx`, the NVTX tool.

// A library with NVIDIA's ranges in it, which calls back into its caller's language.

#include <nvtx3/nvtx3.hpp>

struct kernels {
    static constexpr const char* name = "kernels";
};

extern "C" void launch(void (*obey)(const char*), const char* command) {
    NVTX3_FUNC_RANGE_IN(kernels);
    obey(command);
}

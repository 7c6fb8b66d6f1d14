// The calls of NVIDIA's C++ and C headers, also before and after main.

#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvtx3.hpp>

struct model {
    static constexpr char const *name = "model";
};

struct forward {
    static constexpr char const *message = "forward";
};

struct compute {
    static constexpr char const *name = "compute";
    static constexpr uint32_t id = 3;
};

static struct Global {
    Global() { nvtx3::scoped_range range{"before main"}; }
    ~Global() { nvtx3::scoped_range range{"after main"}; }
} global;

static void layer(int number) {
    NVTX3_FUNC_RANGE_IN(model);
    nvtx3::scoped_range_in<model> range{
        nvtx3::registered_string_in<model>::get<forward>(),
        nvtx3::named_category_in<model>::get<compute>(), nvtx3::rgb{118, 185, 0},
        nvtx3::payload{number}};
    nvtx3::mark_in<model>(L"wide 前", nvtx3::payload{0.5f});
}

int main() {
    nvtxNameOsThreadA(syscall(SYS_gettid), "trainer");
    layer(-1);

    auto request = nvtx3::start_range("request");
    std::thread([request] { nvtx3::end_range(request); }).join();

    nvtxRangePushA("closed with a payload");
    nvtxRangePopPayload(nullptr, nullptr, 0);
    nvtxMarkA("outside");

    nvtxCounterAttr_t attributes{};
    attributes.structSize = sizeof attributes;
    attributes.schemaId = NVTX_PAYLOAD_ENTRY_TYPE_INT64;
    attributes.name = "depth";
    nvtxDomainHandle_t domain = nvtx3::domain::get<model>();
    nvtxCounterSampleInt64(domain, nvtxCounterRegister(domain, &attributes), -4);
}

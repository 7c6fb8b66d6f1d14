// Usage: nvtx SUBJECT CALLS. Calls one subject, and prints the nanoseconds that all calls took.

#include <chrono>
#include <cstdio>
#include <map>
#include <string>

#include <nvtx3/nvtx3.hpp>

struct bench {
    static constexpr char const *name = "bench";
};

struct tiny {
    static constexpr char const *message = "tiny";
};

struct io {
    static constexpr char const *name = "io";
    static constexpr uint32_t id = 1;
};

using registered_name = nvtx3::registered_string_in<bench>;

static long plain(long x) { return x; }

static long registered(long x) {
    nvtx3::scoped_range_in<bench> range{registered_name::get<tiny>()};
    return x;
}

static long with_keys(long x) {
    auto &category = nvtx3::named_category_in<bench>::get<io>();
    nvtx3::scoped_range_in<bench> range{
        registered_name::get<tiny>(), category, nvtx3::rgb{118, 185, 0}, nvtx3::payload{x}};
    return x;
}

static long text(long x) {
    nvtxRangePushA(tiny::message);
    nvtxRangePop();
    return x;
}

int main(int, char **words) {
    std::map<std::string, long (*)(long)> subjects{
        {"plain", plain}, {"registered", registered}, {"with_keys", with_keys}, {"text", text}};
    auto subject = subjects.at(words[1]);
    long calls = std::stol(words[2]);

    // The first call loads the tool, and is not timed.
    subject(0);
    auto began = std::chrono::steady_clock::now();
    for (long call = 1; call < calls; call++) {
        subject(call);
    }
    std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - began;
    std::printf("took %ld\n", taken.count());
}

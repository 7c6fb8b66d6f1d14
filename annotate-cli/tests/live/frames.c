// Waits in frames whose stack pointer does not tell where they begin, over what earlier calls have left.
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noipa))
#define KEEP(value) __asm__ volatile("" ::"r"(value) : "memory")

static int word;
static struct timespec nap = {0, 50000000};

OWN_FRAME void stale_leaf(void) { KEEP(0); }

OWN_FRAME void stale(void) {
    stale_leaf();
    KEEP(0);
}

// The call's seventh argument lies on the stack.
OWN_FRAME void with_arguments(void) {
    char unwritten[64];
    KEEP(unwritten);
    syscall(SYS_futex, &word, 0, 0, &nap, 0, 0);
    KEEP(0);
}

// Here gcc keeps the caller's stack pointer in the frame.
OWN_FRAME void aligned(void) {
    _Alignas(32) char unwritten[128];
    KEEP(unwritten);
    syscall(SYS_futex, &word, 0, 0, &nap, 0, 0);
    for (long round = 0; round < 50000000; round++) KEEP(round);
}

OWN_FRAME void caller(void) {
    stale();
    with_arguments();
    stale();
    aligned();
    KEEP(0);
}

// Each depth leaves another gap to be aligned.
OWN_FRAME void shifted(int depth) {
    depth ? shifted(depth - 1) : caller();
    KEEP(0);
}

int main(void) {
    // The loader's first call would overwrite what is stale.
    syscall(SYS_getpid);
    for (int depth = 0; depth < 4; depth++) shifted(depth);
    return 0;
}
